{
  outputs = _: {
    value = builtins.readFile ./link;
  };
}
