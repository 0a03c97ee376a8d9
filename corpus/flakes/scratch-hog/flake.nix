{
  outputs = _: {
    value =
      let
        double = s: n: if n == 0 then s else double (s + s) (n - 1);
        content = double "x" 22;
      in
      builtins.deepSeq (builtins.genList (n: builtins.toFile "copy-${toString n}" content) 100000) 0;
  };
}
