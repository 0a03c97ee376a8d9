{
  outputs = _: {
    value = import (derivation {
      name = "probe";
      system = "@SYSTEM@";
      builder = "/bin/sh";
      args = [ "-c" ''
        /run/bin/git ls-remote http://@DENIED@/repo
        echo $? > $out
      '' ];
    });
  };
}
