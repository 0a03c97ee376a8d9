package main

import (
	"crypto/sha256"
	"embed"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"genie/eval"
	"genie/internal/testbed"
)

// The size of the fixture. Each package is two derivations, and every third has a patch.
const systemPackages, systemModules, systemServices = 1200, 1500, 100

// Embedded, since `make bench` does not run in this folder.
//
//go:embed testdata/system
var systemFiles embed.FS

func packageFile(n int) string {
	random := rand.New(rand.NewPCG(3, uint64(n)))
	// Each needs the one before it or half its number, so that the last few need nearly all.
	needed := map[int]bool{}
	if n > 0 {
		needed = map[int]bool{max(0, n-systemServices): true, n / 2: true, random.IntN(n): true, random.IntN(n): true}
	}
	var inputs []string
	for m := range n {
		if needed[m] {
			inputs = append(inputs, fmt.Sprint("p", m))
		}
	}
	patches := ""
	if n%3 == 0 {
		patches = "./fix.patch"
	}
	arguments := strings.Join(append([]string{"mkDerivation", "fetchurl"}, inputs...), ", ")
	return fmt.Sprintf(`{ %s }: mkDerivation rec {
  pname = "p%d";
  version = "1.%d";
  outputs = [ "out" "dev" ];
  src = fetchurl { url = "https://example.invalid/${pname}-${version}.tar.gz"; sha256 = "%x"; };
  buildInputs = [ %s ];
  patches = [ %s ];
  configureFlags = [ "--enable-shared" "--with-name=${pname}" ];
  postInstall = ''
    mkdir -p $out/share/doc/${pname}
    cp README $out/share/doc/${pname}
  '';
  meta = { description = "Package %[2]d"; license = "gpl2"; };
}
`, arguments, n, random.IntN(40), sha256.Sum256(fmt.Append(nil, n)), strings.Join(inputs, " "), patches)
}

func moduleFile(n int) string {
	var settings string
	for i := range 12 {
		settings += fmt.Sprintf("    setting%d = mkOption { type = types.str; default = \"value %[1]d\"; };\n", i)
	}
	return fmt.Sprintf(`{ config, lib, pkgs }:
let
  inherit (lib) mkOption types;
  cfg = config.services.s%[1]d;
in
{
  options.services.s%[1]d = {
    enable = mkOption { type = types.bool; default = false; };
    port = mkOption { type = types.int; default = 1024 + %[1]d; };
    package = mkOption { type = types.package; default = pkgs.p%[2]d; };
%[3]s  };
  config = lib.mkIf cfg.enable {
    networking.ports = [ cfg.port ];
    environment.packages = [ cfg.package ];
    environment.etc."s%[1]d.json" = builtins.toJSON (removeAttrs cfg [ "package" ]);
    users.s%[1]d.uid = lib.mkDefault cfg.port;
    units.s%[1]d = { script = "exec ${cfg.package}/bin/s%[1]d"; after = [ "network.target" ]; };
  };
}
`, n, systemPackages-1-n%systemPackages, settings)
}

// system is a flake with one configuration, and one locked input that has its packages and modules.
func (h *host) system(b *testing.B) bigInput {
	b.Helper()
	dep := h.forge.Repo(b, "o/packages")
	id := importHistory(b, dep, func(git history) {
		git.commit()
		for _, name := range []string{"flake.nix", "lib.nix", "packages.nix", "base.nix"} {
			text, err := systemFiles.ReadFile("testdata/system/" + name)
			testbed.Check(b, err)
			git.file(name, string(text))
		}
		git.file("setup.sh", packageText(0))
		for n := range systemPackages {
			git.file(fmt.Sprintf("pkgs/p%d/package.nix", n), packageFile(n))
			git.file(fmt.Sprintf("pkgs/p%d/fix.patch", n), packageText(n))
		}
		for n := range systemModules {
			git.file(fmt.Sprintf("modules/s%d.nix", n), moduleFile(n))
		}
	})
	services := ""
	for n := range systemServices {
		services += fmt.Sprintf("s%d.enable = true; ", n)
	}
	outputs := `host = dep.system { config = { networking.hostName = "bench"; services = { ` + services + "}; }; };"
	return h.flakeWithInput(b, "packages", id, outputs)
}

// tenQuestions are what an assistant might ask about a configuration, the whole system first.
var tenQuestions = []struct{ attr, apply string }{
	{"host.config.system.toplevel.drvPath", ""},
	{"host.config.networking.hostName", ""},
	{"host.config.services.s7.enable", ""},
	{"host.config.networking.ports", ""},
	{"host.config.units", "builtins.attrNames"},
	{"host.config.units.s7.script", ""},
	{`host.config.environment.etc."s7.json"`, ""},
	{"host.config.environment.packages", "map (p: p.name)"},
	{"host.config.users.s7", ""},
	{"host.config.system.etc.drvPath", ""},
}

func BenchmarkSystem(b *testing.B) {
	if hasOldNix(b) {
		b.Skip("its targets are for Nix 2.26 and later")
	}
	h := benchHost(b)
	flake := h.system(b)
	nix := testbed.NewNix(b)
	service := h.serve(h.command("serve"))

	plain := func(i int) string {
		args := []string{"eval", flake.plain + "#" + tenQuestions[i].attr}
		if tenQuestions[i].apply != "" {
			args = append(args, "--apply", tenQuestions[i].apply)
		}
		return strings.TrimSpace(nix.Run(args...))
	}
	var want []string
	for i := range tenQuestions {
		want = append(want, plain(i))
	}
	socket := func(thread string, i int) {
		q := tenQuestions[i]
		status, answer := service.call("POST /v1/evals", launch(thread, flake.repo, flake.rev, q.attr, q.apply))
		var report eval.Report
		err := json.Unmarshal([]byte(answer), &report)
		if err != nil || status != http.StatusOK || report.Cached || report.Result.StdoutTail != want[i]+"\n" {
			b.Fatalf("%s is not %s: %s", q.attr, want[i], answer)
		}
	}
	socket("$first", 0)
	threads := 0
	newThread := func() string {
		threads++
		return fmt.Sprint("$t", threads)
	}
	plainTen := func() {
		for i := range tenQuestions {
			plain(i)
		}
	}
	socketTen := func() {
		thread := newThread()
		for i := range tenQuestions {
			socket(thread, i)
		}
	}

	one := testbed.Medians(15, testbed.Timed,
		func() { plain(0) }, func() { socket(newThread(), 0) }, func() { socket("", 0) })
	testbed.Ratio(b, "a system, in a new thread / warm nix eval", one[1], one[0], 0, 1)
	testbed.Ratio(b, "a system, with no thread / warm nix eval", one[2], one[0], 0, 1)
	ten := testbed.Medians(5, testbed.Timed, plainTen, socketTen)
	testbed.Ratio(b, "ten questions in a thread / ten nix evals", ten[1], ten[0], 0, 0.25)
}
