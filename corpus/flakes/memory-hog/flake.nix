{
  outputs = _: {
    value =
      let
        double = s: n: if n == 0 then s else double (s + s) (n - 1);
        mebibyte = double "x" 20;
        hoard = builtins.genList (n: mebibyte + toString n) 100000;
      in
      builtins.deepSeq hoard 0;
  };
}
