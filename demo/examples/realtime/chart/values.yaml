quiet:
  enabled: true
