{
  outputs = _: {
    value = import (derivation {
      name = "probe";
      system = "@SYSTEM@";
      builder = "/bin/sh";
      args = [ "-c" ''
        read -r secret < @SECRET_FILE@
        echo "\"$secret\"" > $out
      '' ];
    });
  };
}
