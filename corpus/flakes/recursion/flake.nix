{
  outputs = _: {
    value = let deeper = n: 1 + deeper (n + 1); in deeper 0;
  };
}
