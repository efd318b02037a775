# Add the data set with `cocolot workspace workspace/ltb50 --data PATH`; docs/toolkit.md says how to download it.
# The stack is `longterm` without the data set's address, from which the toolkit would download it unasked.
registry:
  - ../../trackers.ini
stack: longterm.yaml
