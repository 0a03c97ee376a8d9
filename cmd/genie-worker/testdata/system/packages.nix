# The package set: each folder of ./pkgs is called with what it asks for, and built on a standard environment.
let
  inherit (builtins) concatMap elem filter functionArgs intersectAttrs listToAttrs mapAttrs readDir;
  lib = import ./lib.nix;
  system = "x86_64-linux";

  platforms = concatMap (cpu: map (kernel: "${cpu}-${kernel}") [ "linux" "darwin" "freebsd" "netbsd" ])
    [ "aarch64" "armv7l" "i686" "powerpc64le" "riscv64" "x86_64" ];
  hardening = [ "bindnow" "format" "fortify" "pic" "relro" "stackprotector" "strictoverflow" "zerocallusedregs" ];
  dependencyLists = [
    "buildInputs" "nativeBuildInputs" "propagatedBuildInputs" "propagatedNativeBuildInputs" "depsBuildBuild"
    "depsBuildTarget" "depsHostHost" "depsTargetTarget" "checkInputs" "patches" "configureFlags" "cmakeFlags"
  ];
  metaOptions = with lib; {
    description = mkOption { type = types.str; default = ""; };
    broken = mkOption { type = types.bool; default = false; };
    license = mkOption { type = types.str; default = "mit"; };
    platforms = mkOption { type = types.listOf types.str; default = platforms; };
  };

  stdenv = derivation { name = "stdenv"; inherit system; builder = "/bin/sh"; args = [ ./setup.sh ]; };

  mkDerivation = attrs:
    let
      meta = (lib.evalModules { modules = [{ options = metaOptions; config = attrs.meta or { }; }]; }).config;
      allowed = !meta.broken && meta.license != "unfree" && elem system meta.platforms;
      lists = listToAttrs (map (name: { inherit name; value = map (d: d.dev or d) attrs.${name} or [ ]; }) dependencyLists);
      built = derivation (removeAttrs attrs [ "meta" "pname" ] // lists // {
        inherit stdenv system;
        name = attrs.name or "${attrs.pname}-${attrs.version}";
        builder = "/bin/sh";
        args = [ "-e" ./setup.sh ];
        hardening = filter (flag: !elem flag attrs.hardeningDisable or [ ]) hardening;
      });
    in
    built // {
      inherit meta;
      drvPath = assert allowed; built.drvPath;
      outPath = assert allowed; built.outPath;
      overrideAttrs = f: mkDerivation (attrs // f attrs);
    };

  callPackage = file:
    let
      f = import file;
      call = args: f args // { override = more: call (args // more); };
    in
    call (intersectAttrs (functionArgs f) pkgs);

  pkgs = mapAttrs (name: _: callPackage (./pkgs + "/${name}/package.nix")) (readDir ./pkgs) // {
    inherit lib mkDerivation;
    fetchurl = { url, sha256 }: mkDerivation {
      name = baseNameOf url;
      inherit url;
      outputHash = sha256;
      outputHashAlgo = "sha256";
    };
    writeText = name: text: mkDerivation { inherit name text; };
  };
in
pkgs
