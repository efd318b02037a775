# Add the data set with `cocolot workspace workspace/tir2015 --data PATH`; docs/toolkit.md says how to download it.
# The stack is `thermal` without the data set's address, from which the toolkit would download it unasked.
registry:
  - ../../trackers.ini
stack: thermal.yaml
