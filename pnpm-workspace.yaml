packages:
  - packages/*
  - examples
allowBuilds:
  esbuild: true
  node: true
permissions:
  ai:
    skills: false
verifyDepsBeforeRun: install
