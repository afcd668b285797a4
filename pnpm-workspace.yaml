packages:
  - packages/*
allowBuilds:
  esbuild: true
  node: true
verifyDepsBeforeRun: install
