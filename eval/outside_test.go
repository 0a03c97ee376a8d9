package eval_test

import (
	_ "embed"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"genie/app/config"
	"genie/eval"
	"genie/internal/fault"
	"genie/internal/testbed"
)

//go:embed testdata/modules.nix
var moduleSystem string

// baseModule declares what the three module systems' default attributes, and the secrets' modules, need.
const baseModule = `{ config, lib, pkgs }: let
	secrets = dir: lib.mkOption { default = { token = { path = "/run/${dir}/token"; owner = "me"; }; }; };
	whole = lib.mkOption { default.drvPath = "all of ${config.name} on ${pkgs.system}"; };
in { options = {
	name = lib.mkOption { };
	system.build.toplevel = whole;
	home.activationPackage = whole;
	age.secrets = secrets "agenix";
	sops = { secrets = secrets "secrets"; placeholder = lib.mkOption { default = { }; }; };
}; }`

// publishRegistry stands in for the default registry's three repositories, and returns nixpkgs.
func (b *bed) publishRegistry() testbed.Repo {
	b.t.Helper()
	nixpkgs := b.forge.Repo(b.t, "NixOS/nixpkgs")
	nixpkgs.Git("checkout", "-qb", "nixos-unstable")
	nixpkgs.Commit(testbed.Files{
		"flake.nix":       `{ outputs = _: { lib = import ./lib; }; }`,
		"lib/default.nix": moduleSystem,
		"base.nix":        baseModule,
		"default.nix":     `{ system ? builtins.currentSystem }: { inherit system; lib = import ./lib; }`,
		"nixos/lib/eval-config.nix": `{ system, modules }: (import ../../lib).evalModules {
			modules = modules ++ [ ../../base.nix ]; pkgs = import ../.. { inherit system; }; }`,
	})
	b.forge.Repo(b.t, "nix-community/home-manager").Commit(testbed.Files{"modules/default.nix": `
		{ configuration, pkgs }: pkgs.lib.evalModules {
			inherit pkgs; modules = [ configuration <nixpkgs/base.nix> ]; }`})
	b.forge.Repo(b.t, "nix-darwin/nix-darwin").Commit(testbed.Files{"default.nix": `
		{ configuration, lib }: lib.evalModules {
			pkgs = import <nixpkgs> { }; modules = [ configuration <nixpkgs/base.nix> ]; }`})
	return nixpkgs
}

func (b *bed) tryAsking(a eval.Arguments, change ...func(*eval.Request)) (eval.Report, error) {
	req, err := b.Eval.Registry().Request(a)
	if err != nil {
		return eval.Report{}, err
	}
	for _, f := range change {
		f(&req)
	}
	return b.Eval.Evaluate(b.t.Context(), req)
}

func (b *bed) ask(a eval.Arguments, change ...func(*eval.Request)) eval.Report {
	b.t.Helper()
	r, err := b.tryAsking(a, change...)
	testbed.Check(b.t, err)
	return r
}

// wantAnswer also wants exactly these inputs or names to have been locked by the worker, and no use of the proxy.
func (b *bed) wantAnswer(a eval.Arguments, want string, locked ...string) eval.Report {
	b.t.Helper()
	r := b.ask(a, inThread)
	var got []string
	for _, l := range r.Locked {
		got = append(got, l.Input)
	}
	if !r.OK || r.Failure != nil || r.Stdout != want+"\n" || !slices.Equal(got, locked) || len(r.Denied) > 0 {
		b.t.Errorf("%+v\n got %s\nwant %s\nlocked %q, denied %q\n%s\n%s%+v",
			a, r.Stdout, want, got, r.Denied, r.Finding, r.Stderr, r.Unprepared)
	}
	return r
}

func (b *bed) wantRefusal(a eval.Arguments, words ...string) {
	b.t.Helper()
	_, err := b.tryAsking(a)
	testbed.WantError(b.t, err, fault.BadRequest, words...)
}

func (b *bed) wantAdvice(a eval.Arguments, words string) {
	b.t.Helper()
	r := b.ask(a)
	if r.OK || !strings.Contains(strings.Join(r.Warnings, "\n"), words) {
		b.t.Errorf("%+v: %q\n%s", a, r.Warnings, r.Stderr)
	}
}

// wantWarning wants a value too. With no words, it wants no warning.
func (b *bed) wantWarning(a eval.Arguments, words string) {
	b.t.Helper()
	r := b.ask(a)
	all := strings.Join(r.Warnings, "\n")
	if !r.OK || !strings.Contains(all, words) || words == "" && all != "" {
		b.t.Errorf("%+v: %q\n%s", a, r.Warnings, r.Stderr)
	}
}

type texts = map[string]string

func TestAnExpressionFetchesOnlyTheNamesThatItUses(t *testing.T) {
	b := newBed(t)
	for expr, want := range (texts{
		"1 + 1 # a comment":                  "2",
		"\ufeff''\r\n  a\r\n''":              `"a\n"`,
		"if true then 1 else pkgs.hello":     "1",
		"with { lib = 3; }; lib":             "3",
		"({ pkgs ? <nixpkgs> }: 4) { }":      "4",
		"(builtins.tryEval <other>).success": "false",
	}) {
		b.wantAnswer(eval.Arguments{Expr: expr}, want)
	}
	if n := b.forge.Requests.Load(); n != 0 {
		t.Errorf("%d requests were made", n)
	}
	b.wantRefusal(eval.Arguments{Expr: "lib.version"}, "<nixpkgs>", "not found")

	nixpkgs := b.publishRegistry()
	for expr, want := range (texts{
		"lib.version":                               `"test"`,
		"{ a = pkgs.lib.version; }":                 `{ a = "test"; }`,
		"(builtins.tryEval <nixpkgs/lib>).success":  "true",
		"(builtins.tryEval <nixpkgs/no>).success":   "false",
		`(builtins.getFlake "nixpkgs").lib.version`: `"test"`,
	}) {
		r := b.wantAnswer(eval.Arguments{Expr: expr}, want, "nixpkgs")
		if len(r.Locked) != 1 || r.Locked[0].Rev != nixpkgs.Git("rev-parse", "HEAD") {
			t.Errorf("%s: locked %+v", expr, r.Locked)
		}
	}
	both := `map builtins.pathExists [ <darwin/default.nix> <home-manager> ]`
	b.wantAnswer(eval.Arguments{Expr: both}, "[ true true ]", "home-manager", "nix-darwin")
	b.wantAnswer(eval.Arguments{Expr: "pkgs", Attr: "system", System: "AArch64-Darwin"}, `"aarch64-darwin"`, "nixpkgs")
	b.wantAnswer(eval.Arguments{Expr: `{ "-a".checks = 1; }`, Attr: "-a.checks", Apply: "x: x + 1"}, "2")
	b.wantAnswer(eval.Arguments{Expr: `{ checks = 1; }`, Attr: "checks"}, "1")

	// The cache follows the branch.
	version := eval.Arguments{Expr: "lib.version"}
	if !b.wantAnswer(version, `"test"`, "nixpkgs").Cached {
		t.Error("it was evaluated again")
	}
	nixpkgs.Commit(testbed.Files{"lib/default.nix": `{ version = "next"; }`})
	b.wantAnswer(version, `"next"`, "nixpkgs")
	version.Overrides = texts{"nixpkgs": "nixpkgs/nixos-unstable~1"}
	b.wantAnswer(version, `"test"`, "nixpkgs")

	b.wantAdvice(eval.Arguments{Expr: "import <sops-nix/modules>"}, "what <sops-nix> is")
	b.wantAdvice(eval.Arguments{Expr: "import /etc/nixos/a.nix"}, "give the file in files")
	clock := eval.Arguments{Expr: "builtins.currentTime > 0"}
	b.wantAnswer(clock, "true")
	if b.wantAnswer(clock, "true").Cached {
		t.Error("the time was cached")
	}
}

func TestWhatIsAtHandHidesNoUndefinedVariable(t *testing.T) {
	b := newBed(t)
	b.publishRegistry()
	for expr, place := range (texts{
		"{ pkgs, ... }: [ pkgs.git typo ]":    ":1:27",
		`let x = typo; in "/usr/lib"`:         ":1:9",
		"let x = [ lib pkgs typo ]; in 1":     ":2:20",
		"_: [ (with pkgs; [ git ]) typo ]":    ":2:27",
		"with builtins; [ lib.version typo ]": "",
	}) {
		r := b.ask(eval.Arguments{Expr: expr})
		if r.OK || r.Failure.Message != "undefined variable 'typo'" || !strings.Contains(r.Stderr, place) {
			t.Errorf("%s: %+v\n%s", expr, r.Failure, r.Stderr)
		}
	}
	b.wantAnswer(eval.Arguments{Expr: "with builtins; { a = lib.version; }"}, `{ a = "test"; }`, "nixpkgs")
	b.wantAnswer(eval.Arguments{Expr: "with { lib = 3; }; if true then lib else pkgs"}, "3")
	b.wantWarning(eval.Arguments{Expr: "# a module\n{ pkgs ? { }, ... }: { a = lib.mkForce 1; }"}, "uses lib but")
	b.wantWarning(eval.Arguments{Expr: "{ lib, ... }: lib"}, "")
	b.wantWarning(eval.Arguments{Expr: "{ } // ({ x }: x) { x.a = lib.version; }"}, "")
}

func TestWhatMayDifferOutsideAFlakeIsWarnedOf(t *testing.T) {
	b := newBed(t)
	b.publishRegistry()
	const probe = "builtins.pathExists ./.git"
	b.forge.Repo(t, "o/r").Commit(testbed.Files{"a.nix": probe, "b.nix": "1"})
	b.wantWarning(eval.Arguments{Expr: probe}, "pathExists is false")
	b.wantWarning(eval.Arguments{Repo: "o/r", File: "a.nix"}, "pathExists is false")
	b.wantWarning(eval.Arguments{Repo: "o/r", File: "b.nix"}, "")

	b.wantWarning(eval.Arguments{Expr: "lib.version", Overrides: texts{"nixpkg": "o/r"}}, "Nothing looked up <nixpkg>")
	b.wantWarning(eval.Arguments{Expr: "import <mine/b.nix>", Overrides: texts{"mine": "o/r"}}, "")
	b.wantWarning(eval.Arguments{Repo: "o/r", File: "b.nix", Overrides: texts{"mine": "o/r"}}, "")
	b.wantAdvice(eval.Arguments{Expr: "builtins.readFile /home/a/.config/sops-nix/secrets/b"}, "secrets: stub")
}

func TestFilesAndModulesNeedNoFlake(t *testing.T) {
	b := newBed(t)
	b.publishRegistry()
	const configuration = `{ imports = [ ./name.nix ]; }`
	b.forge.Repo(t, "o/r").Commit(testbed.Files{
		"default.nix":            `{ pkgs ? import <nixpkgs> { } }: { a = pkgs.system; b = import ./b.nix; }`,
		"b.nix":                  "2",
		"host/configuration.nix": configuration,
		`host/odd "${x}.nix`:     configuration,
		"host/name.nix":          `{ config.name = "box"; }`,
	})
	const link, whole = "https://github.com/o/r/", `"all of box on riscv64-linux"`
	for want, a := range map[string]eval.Arguments{
		"2":  {Repo: "o/r", File: "default.nix", Attr: "b"},
		"3":  {Repo: "o/r", File: ".", Attr: "b", Files: texts{"b.nix": "3"}},
		"4":  {File: "a/shell.nix", Files: texts{"a/shell.nix": "import ../n.nix", "./n.nix": "4"}},
		"[]": {Repo: link + "blob/main/host/name.nix", File: "b.nix", Apply: "_: [ ]"},
	} {
		b.wantAnswer(a, strings.Replace(want, "[]", "[ ]", 1))
	}
	b.wantAnswer(eval.Arguments{Repo: "o/r", File: "default.nix", Attr: "a", System: "a-b"}, `"a-b"`, "nixpkgs")
	for _, a := range []eval.Arguments{
		{Repo: "o/r", File: "host/configuration.nix"},
		{Repo: "o/r", File: `host/odd "${x}.nix`},
		{Repo: link + "tree/main/host"},
		{Repo: link + "blob/main/host/name.nix#L1"},
		{Files: texts{"pasted.nix": `{ config.name = "box"; }`}},
	} {
		a.Module, a.System = "NixOS", "riscv64-linux"
		b.wantAnswer(a, whole, "nixpkgs")
	}
	pasted := texts{"home.nix": `{ config.name = "me"; }`, "darwin-configuration.nix": `{ config.name = "mac"; }`}
	b.wantAnswer(eval.Arguments{Files: pasted, Module: "home-manager", Attr: "config.name"}, `"me"`,
		"home-manager", "nixpkgs")
	b.wantAnswer(eval.Arguments{Files: pasted, Module: "darwin"}, `"all of mac on aarch64-darwin"`,
		"nix-darwin", "nixpkgs")

	b.wantRefusal(eval.Arguments{Files: pasted, Module: "nixos"}, `no "configuration.nix"`)
	b.wantRefusal(eval.Arguments{Files: pasted, Attr: "a"}, "no flake.nix", "give file")
	b.wantRefusal(eval.Arguments{Repo: link + "tree/main/host", Attr: "a"}, "no flake.nix at or above", "give file")
	b.restart(func(c *config.Config) { c.Isolation = config.Baseline })
	b.wantRefusal(eval.Arguments{Expr: "1"}, "full sandbox")
	b.wantRefusal(eval.Arguments{Repo: "o/r", File: "b.nix"}, "full sandbox")
}

func TestAFilesFolderHasWhatGitIgnoresAndNothingPrivate(t *testing.T) {
	list := func(b *bed, dir string) (eval.Report, error) {
		return b.tryAsking(eval.Arguments{File: "list.nix"}, func(r *eval.Request) { r.Source.Dir = dir })
	}
	files := testbed.Files{"list.nix": "builtins.attrNames (builtins.readDir ./.)", ".gitignore": "ignored\n"}
	checkout := testbed.NewRepo(t, t.TempDir())
	checkout.Commit(files)
	for _, dir := range []string{checkout.Dir, testbed.Write(t, t.TempDir(), files)} {
		testbed.Write(t, dir, testbed.Files{"ignored": "", "key": ""})
		testbed.Run(t, exec.CommandContext(t.Context(), "mkfifo", dir+"/pipe"))
		b := newBed(t, func(c *config.Config) { c.Bank.KeyFile = filepath.Join(dir, "key") })
		r, err := list(b, dir)
		if want := `[ ".gitignore" "ignored" "list.nix" ]` + "\n"; err != nil || r.Stdout != want {
			t.Errorf("%s, %v\n%s", r.Stdout, err, r.Stderr)
		}
		t.Setenv("HOME", dir)
		_, err = list(b, dir)
		testbed.WantError(t, err, fault.BadRequest, "whole home directory", "--files")
	}
}

func TestSecretsAreStubbedWhereverTheConfigurationIs(t *testing.T) {
	b := newBed(t)
	if b.nix().IsOld() {
		b.wantRefusal(eval.Arguments{Expr: "1", Secrets: "stub"}, "needs Nix 2.26")
		return
	}
	b.publishRegistry()
	const module = `{ config, ... }: { config.name = toString [
		(builtins.readFile config.age.secrets.token.path) config.age.secrets.token.owner
		(builtins.readFile config.sops.secrets.token.path) (builtins.substring 0 6 config.sops.placeholder.token) ]; }`
	const want = `"stub-token me stub-token <SOPS:"`
	files := texts{"a.nix": module, "flake.nix": `{ outputs = { self, nixpkgs }: {
		nixosConfigurations."a.b" = nixpkgs.lib.evalModules { modules = [ ./a.nix (import "${nixpkgs}/base.nix") ]; };
		plain.n = 1; }; }`}
	files["default.nix"] = `{ pkgs ? import <nixpkgs> { } }: { all = [ { __functor = _: { ... }: {
		box = pkgs.lib.evalModules { modules = [ ./a.nix <nixpkgs/base.nix> ]; }; }; } ]; plain = x: { n = 1; }; }`
	for _, a := range []eval.Arguments{
		{Attr: `nixosConfigurations."a.b".config.name`},
		{Attr: `nixosConfigurations."a.b"`, Apply: "c: c.config.name # a comment"},
		{Attr: "nixosConfigurations", Apply: `all: all."a.b".config.name`},
		{Attr: "config.name", Module: "nixos", File: "a.nix"},
		{Attr: "all.0.box.config.name", File: "default.nix"},
	} {
		a.Files, a.Secrets = files, "stub"
		b.wantAnswer(a, want, "nixpkgs")
		// The stubs were for that evaluation alone.
		a.Secrets = "none"
		b.wantAdvice(a, "secrets: stub")
	}
	r := b.wantAnswer(eval.Arguments{Files: files, Attr: "plain.n", Secrets: "stub"}, "1", "nixpkgs")
	if !strings.Contains(fmt.Sprint(r.Warnings), "No secret was stubbed") {
		t.Errorf("warnings: %q", r.Warnings)
	}
	if b.ask(eval.Arguments{Files: files, File: "default.nix", Attr: "plain.n", Secrets: "stub"}).OK {
		t.Error("a function that takes no set was called")
	}
	b.wantRefusal(eval.Arguments{Files: files, Attr: "checks", Secrets: "stub"}, "cannot be stubbed")
}
