# What Nix reads in a flake.nix, in the shape of a Flake.
dir:
with builtins;
let
  flake = import (dir + "/flake.nix");
  inputs = flake.inputs or { };
  url = u:
    if isString u then u
    else if u == dir then "path:."
    else "path:." + substring (stringLength (toString dir)) (-1) (toString u);
  input = _: i: {
    URL = url (i.url or "");
    Follows = i.follows or null;
    NotFlake = !(i.flake or true);
    Inputs = if i ? inputs then mapAttrs input i.inputs else null;
  } // (if i ? type then { Attrs = removeAttrs i [ "flake" "follows" "inputs" ]; } else { });
  words = v: if isList v then concatMap words v else filter (w: isString w && w != "") (split " " v);
  features = words [
    (flake.nixConfig.experimental-features or [ ])
    (flake.nixConfig.extra-experimental-features or [ ])
  ];
in
{
  Inputs = mapAttrs input (removeAttrs (mapAttrs (_: _: { }) (functionArgs flake.outputs) // inputs) [ "self" ]);
  Submodules = inputs.self.submodules or false;
  LFS = inputs.self.lfs or false;
  Features = if features == [ ] then null else features;
}
