title: Short-term tracking with re-initialisation (VOT-TIR protocol)
url: http://www.votchallenge.net/vot2015/
experiments:
  baseline:
    type: supervised
    repetitions: 15
    skip_initialize: 5
    analyses:
      - type: cocolot_ar
      # Give `low` and `high` to fix EAO's interval. Without them it is derived from the sequences' lengths.
      - type: cocolot_eao
      - type: cocolot_ranks
      - type: cocolot_speed
