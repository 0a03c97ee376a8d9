# What a bare expression has at hand. Nothing here looks at <nixpkgs> until it is used.
let
  has = file: builtins.pathExists (<nixpkgs> + "/${file}");
  flake = builtins.getFlake "nixpkgs";
in
rec {
  pkgs =
    if has "default.nix" then
      import <nixpkgs> { }
    else
      flake.legacyPackages.${builtins.currentSystem}
        or (throw "the registry's nixpkgs has no package set; name one that has in eval.registry, or in overrides");

  # lib alone is much less work than the package set.
  lib =
    if has "lib/default.nix" then
      import <nixpkgs/lib>
    else if has "default.nix" then
      pkgs.lib
    else
      flake.lib;
}
