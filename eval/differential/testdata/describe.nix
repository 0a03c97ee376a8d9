# All that a flake can learn of itself and of its inputs.
with builtins;
let
  list = dir: mapAttrs (name: type:
    if type == "directory" then list "${dir}/${name}"
    else if type == "regular" then substring 0 8 (hashFile "sha256" "${dir}/${name}")
    else type) (readDir dir);
  # Every tree has a probe, which tells it from a single file.
  listTree = path: if pathExists "${path}/probe" then list path else null;
  describe = depth: flake: {
    attributes = removeAttrs flake [ "inputs" "outputs" "sourceInfo" "v" ];
    names = attrNames flake;
    sourceInfo = mapAttrs (_: value: value) (flake.sourceInfo or { });
    tree = listTree (flake.sourceInfo or flake).outPath;
    # An input may follow the root, so the graph has cycles.
    inputs = if depth == 0 then null else mapAttrs (_: describe (depth - 1)) (flake.inputs or { });
  };
in
describe 3
