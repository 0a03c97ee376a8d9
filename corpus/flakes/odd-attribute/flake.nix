{
  outputs = _: {
    "a.b"."c d"."-x^y%41#?" = true;
  };
}
