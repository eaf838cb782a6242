#!/bin/sh
# The call arrives on stdin as JSON. Exit 2 blocks it, and the model is told what is on stderr.
if grep -Eq '"file_path":"[^"]*(\.lock|-lock\.json)"'; then
  echo 'a lock file is written by its package manager; run that instead' >&2
  exit 2
fi
