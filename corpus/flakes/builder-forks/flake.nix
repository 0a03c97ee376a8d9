{
  outputs = _: {
    value = import (derivation {
      name = "probe";
      system = "@SYSTEM@";
      builder = "/bin/sh";
      args = [ "-c" ''
        n=0
        while [ $n -lt 5000 ]; do (exec < /dev/ptmx > /dev/null 2>&1; read -r _) & n=$((n + 1)); done
        echo $n > $out
      '' ];
    });
  };
}
