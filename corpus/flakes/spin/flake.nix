{
  outputs = _: {
    value =
      let branch = n: if n == 0 then 1 else branch (n - 1) + branch (n - 1);
      in branch 64;
  };
}
