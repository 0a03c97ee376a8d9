{
  outputs = _: {
    value = [ (builtins.getEnv "HOME") (builtins.getEnv "PATH") builtins.nixPath ];
  };
}
