# Outputs with every kind of value, error and message, for comparing a kept evaluator with a new one.
let
  drv = name: derivation { inherit name; system = "x86_64-linux"; builder = "/bin/sh"; src = ./data; };
  shared = { n = 1; };
  each = value: { x86_64-linux = value; aarch64-linux = value; aarch64-darwin = { onlyThere = 1; }; };
  count = n: builtins.foldl' builtins.add 0 (builtins.genList (i: i) n);
  configuration = modules: (import ./modules.nix).evalModules { inherit modules; pkgs = { }; };
in
{
  packages = each { first = "of packages"; hello = drv "hello"; };
  legacyPackages = each { first = "of legacyPackages"; second = "of legacyPackages"; };
  first = "at the top";
  second = "at the top";

  number = count 1000;
  scalars = [ 1 (-2) 1.5 1.0e20 true null "" [ ] { } { } ];
  text = "a \"quote\", a \\, \${not this}, a\ttab, a\nline, é, « ], and trace: too";
  bytes = builtins.substring 0 1 "é";
  colours = builtins.fromJSON ''"\u001b[31mred"'';
  names = { "a.b" = 1; "" = 2; "if" = 3; "0" = 4; _type = 5; z = 6; };
  paths = [ ./. ./data ];
  copied = "${./data}";
  functions = { named = x: x; primitive = builtins.map; partial = builtins.map (x: x); };
  repeated = { a = shared; b = shared; list = [ shared shared ]; };
  cycle = let set = { inherit set; }; in set;
  wide = builtins.foldl' (below: _: { a = below; b = below; }) 1 (builtins.genList (i: i) 60);
  long = builtins.genList (i: i) 200000;
  stringy = { a = { __toString = _: "text"; }; b = { outPath = ./data; hidden = throw "hidden"; }; };
  derivations = [ (drv "a") { b = drv "b"; } ];
  notQuite = { type = "derivation"; drvPath = "nowhere"; };
  written = import (builtins.toFile "seven.nix" "7");
  exists = builtins.pathExists (builtins.unsafeDiscardStringContext "${./data}");

  thrown = throw "thrown";
  caught = builtins.tryEval (throw "caught");
  asserted = assert 1 == 2; 3;
  aborted = abort "aborted";
  mistyped = 1 + "";
  inside = { fine = 1; thrown = throw "inside"; };
  insideMistyped = [ 1 (1 + "") ];
  recursive = let x = x; in x;
  endless = let f = n: 1 + f n; in f 1;
  built = import (drv "built");
  denied = builtins.fetchTarball { url = "https://denied.invalid/a.tar"; sha256 = builtins.hashString "sha256" ""; };

  traced = builtins.trace "a trace" { a = 1; b = 2; };
  warned = (builtins.warn or builtins.trace) "a warning" { a = 1; b = 2; };
  forged = builtins.trace "ready" (builtins.trace [ "declined" 2 ] 1);

  host = configuration [{ options.name = (import ./modules.nix).mkOption { default = "host"; }; }];
}
