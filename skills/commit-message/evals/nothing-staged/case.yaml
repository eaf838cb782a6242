schema_version: "1.1"
name: nothing-staged
context:
  scaffold_script: scaffold.sh
