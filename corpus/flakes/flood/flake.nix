{
  outputs = _: {
    value =
      let
        double = s: n: if n == 0 then s else double (s + s) (n - 1);
        line = double "x" 16;
      in
      builtins.foldl' (sum: n: builtins.trace line (sum + 1)) 0 (builtins.genList (n: n) 256);
  };
}
