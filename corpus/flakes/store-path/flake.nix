{
  outputs = _: {
    value = (derivation { name = "tool"; system = "x86_64-linux"; builder = "/bin/sh"; }).drvPath;
  };
}
