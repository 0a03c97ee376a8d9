{
  inputs.host = { url = "path:@SECRET_DIR@"; flake = false; };
  outputs = { self, host }: {
    value = builtins.readFile "${host}/secret";
  };
}
