{
  outputs = _: {
    checks."@SYSTEM@".unbuilt = derivation { name = "unbuilt"; system = "@SYSTEM@"; builder = "/nonexistent"; };
  };
}
