title: Long-term tracking (VOT-LT protocol)
dataset: http://data.votchallenge.net/vot2019/longterm/description.json
url: http://www.votchallenge.net/vot2021/
experiments:
  longterm:
    type: unsupervised
    repetitions: 1
    analyses:
      - type: cocolot_tracking
      - type: cocolot_presence
      - type: cocolot_success
      - type: cocolot_speed
  redetection:
    type: unsupervised
    transformers:
      - type: redetection
        length: 200
        initialization: 5
        padding: 2
        scaling: 3
    analyses:
      - type: cocolot_redetection
