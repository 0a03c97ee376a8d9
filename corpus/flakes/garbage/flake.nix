{
  outputs = _: {
    value = builtins.foldl' (sum: n: sum + builtins.length (builtins.genList (x: x) 20000)) 0
      (builtins.genList (n: n) 300);
  };
}
