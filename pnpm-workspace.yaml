packages:
  - packages/*
allowBuilds:
  esbuild: true
  node: true
permissions:
  ai:
    skills: false
verifyDepsBeforeRun: install
