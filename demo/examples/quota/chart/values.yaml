nodeConfig:
  unaccountedClaims: Refuse
