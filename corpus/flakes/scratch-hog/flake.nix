{
  outputs = _: {
    value =
      let
        double = s: n: if n == 0 then s else double (s + s) (n - 1);
        # Quoted, the path is copied to the store. Reading it back makes the worker run Nix 2.34 without --read-only.
        twoBytes = builtins.readFile "${./seed}";
        content = double twoBytes 21; # 4 MiB
      in
      builtins.deepSeq (builtins.genList (n: builtins.toFile "copy-${toString n}" content) 100000) 0;
  };
}
