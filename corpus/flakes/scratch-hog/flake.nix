{
  outputs = _: {
    value =
      let
        double = s: n: if n == 0 then s else double (s + s) (n - 1);
        # Nix 2.34 is spared all writing unless the flake reads a file back.
        content = double (builtins.readFile "${./seed}") 21;
      in
      builtins.deepSeq (builtins.genList (n: builtins.toFile "copy-${toString n}" content) 100000) 0;
  };
}
