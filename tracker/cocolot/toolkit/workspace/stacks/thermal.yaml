title: Short-term tracking with re-initialisation (VOT-TIR protocol)
dataset: http://www.cvl.isy.liu.se/research/datasets/ltir/version1.0/ltir_v1_0_8bit.zip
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
