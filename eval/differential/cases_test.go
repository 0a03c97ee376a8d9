package differential_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"genie/internal/testbed"
)

// since is the outcome for what Nix learnt in version 2.minor.
func since(minor int) outcome {
	if nixMinor < minor {
		return bothFail
	}
	return sameValue
}

func parallelWorld(t *testing.T) *world {
	t.Helper()
	t.Parallel()
	return newWorld(t)
}

func TestAnErrorInsideAValue(t *testing.T) {
	w := parallelWorld(t)
	w.publish("github.com/o/r", flakeOf("", `{
		v = { a = throw "boom"; }; list = [ 1 (1 + "") ];
		homeConfigurations.me = rec { a = b; b = a; };
	}`))
	for _, attr := range []string{"v", "list", "homeConfigurations"} {
		w.want(bothFail, question{source: "github:o/r", attr: attr})
	}
}

func TestAttributeNames(t *testing.T) {
	w := parallelWorld(t)
	w.publish("github.com/o/r", flakeOf("", `{
		"a.b"."c d" = 1; "é" = 2; "-x" = 3; "a+b" = 4; list = [ 5 ]; shadowed = 6;
		packages = builtins.listToAttrs (map (name: { inherit name; value.shadowed = 7; })
			[ "x86_64-linux" "aarch64-linux" ]);
	}`))
	for _, attr := range []string{`"a.b"`, `%22a.b%22.%22c%20d%22`, "%C3%A9", "-x", "a+b", "shadowed"} {
		w.compare(question{source: "github:o/r", attr: attr})
	}
	w.want(since(26), question{source: "github:o/r", attr: ".shadowed"})
}

func TestSubmodulesOfSelf(t *testing.T) {
	w := parallelWorld(t)
	sub := w.submodule("sub", testbed.Files{"x": "1"})
	converted := testbed.Files{".gitattributes": "dos eol=crlf\n", "dos": "\n"}
	asks := w.publish("github.com/o/asks", join(sub, flake("inputs.self.submodules = true;")))
	w.want(since(27), question{source: "git+" + asks.url()})
	w.want(since(27), question{source: asks.clone("--recurse-submodules").Dir})
	w.want(since(27), question{source: asks.clone().Dir})
	silent := w.publish("github.com/o/silent", join(sub, flake("")))
	w.want(sameValue, question{source: "git+" + silent.url() + "?ref=main&submodules=1"})
	converts := w.publish("github.com/o/converts", join(asks.files, converted))
	w.want(since(27), question{source: "git+" + converts.url()})
	w.excuse(selfSubmodulesOnForge)
	w.compare(question{source: "github:o/asks"})
	w.excuse(committedCheckout)
	w.compare(question{source: converts.clone("--recurse-submodules").Dir})
	edited := asks.clone("--recurse-submodules").Dir
	testbed.Write(t, edited, testbed.Files{"sub/x": "edited"})
	w.compare(question{source: edited})
}

func TestLFS(t *testing.T) {
	w := parallelWorld(t)
	const content = "the real content"
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
	pointer := fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", id, len(content))
	files := testbed.Files{".gitattributes": "*.bin filter=lfs -text\n", "a.bin": pointer}
	w.publish("github.com/o/pointer", join(files, flake("")))
	w.want(sameValue, question{source: "github:o/pointer"})

	reader := flakeOf("inputs.self.lfs = true;", "{ v = builtins.readFile ./a.bin; }")
	r := w.publish("github.com/o/r", join(files, reader))
	batch := fmt.Sprintf(`{"objects":[{"oid":%q,"size":%d,"actions":{"download":{"href":%q}}}]}`,
		id, len(content), w.serve(id, content))
	w.hub.Put(r.url()+".git/info/lfs/objects/batch", batch)
	q := question{source: "git+" + r.url() + ".git"}
	if nix := w.askNix(q); nixMinor >= 27 && !strings.Contains(nix.value, content) {
		t.Errorf("Nix did not fetch from LFS: %+v", nix)
	}
	w.excuse(usesLFS)
	w.compare(q)
}

func TestExportSubstDoesNotDependOnTheMirror(t *testing.T) {
	w := parallelWorld(t)
	subst := testbed.Files{".gitattributes": "version export-subst\n", "version": "$Format:%(describe) %h$"}
	r := w.publish("github.com/o/r", join(subst, flake("")))
	r.Git("tag", "-m", "annotated", "v1", "main~")
	for _, source := range []string{"github:o/r", "git+" + r.url() + "?ref=main", "github:o/r"} {
		w.want(sameValue, question{source: source})
	}
}

func TestAShallowClone(t *testing.T) {
	w := parallelWorld(t)
	r := w.publish("github.com/o/r", flakeOf("", `{ v = self.revCount or "absent"; }`))
	dir := r.clone("--depth=1").Dir
	w.excuseBefore(26, shallowCheckout)
	w.compare(question{source: dir})
	w.compare(question{source: "git+file://" + dir})
	w.want(sameValue, question{source: "git+file://" + dir + "?shallow=1"})
	w.want(sameValue, question{source: "git+file://" + r.clone().Dir + "?shallow=1"})
}

func TestTheRegistry(t *testing.T) {
	w := parallelWorld(t)
	w.publish("github.com/nixos/nixpkgs", flake("")).branch("refs/heads/nixos-24.05")
	w.publish("github.com/nixpkgs/nixos-24.05", flake(""))
	w.registry["nixpkgs"] = "github:NixOS/nixpkgs/main"
	w.want(sameValue, question{source: "nixpkgs/nixos-24.05"})

	checkout := w.publish("github.com/o/r", flake("", "nixpkgs")).clone()
	w.want(sameValue, question{source: checkout.Dir})
	testbed.Write(t, checkout.Dir, testbed.Files{"stamp": "edited"})
	w.want(sameValue, question{source: checkout.Dir})
}

func TestAnInputThatCannotBeHad(t *testing.T) {
	w := parallelWorld(t)
	private := w.publish("github.com/o/private", flake(""))
	files := flakeOf(`inputs.private.url = "github:o/private";`, "{ v = 1; used = private.rev; }", "private")
	w.publish("github.com/o/r", w.withLock(files))
	private.Git("update-ref", "-d", "refs/heads/main")
	private.Git("prune")
	w.want(sameValue, question{source: "github:o/r"})
	w.compare(question{source: "github:o/r", attr: "used"})
}

func TestAnEditedLockFile(t *testing.T) {
	w := parallelWorld(t)
	dep := w.publish("github.com/o/dep", flake(""))
	files := w.withLock(flake(`inputs.dep.url = "github:o/dep";`))
	pinned := flake(fmt.Sprintf(`inputs.dep.url = "github:o/dep/%s";`, dep.head))
	dep.advance()
	ask := func(name string, files testbed.Files) question {
		w.publish("github.com/o/"+name, files)
		return question{source: "github:o/" + name}
	}
	withHash := func(member string) testbed.Files {
		lock := regexp.MustCompile(`"narHash": "[^"]*",`).ReplaceAllString(files["flake.lock"], member)
		return join(files, testbed.Files{"flake.lock": lock})
	}
	w.want(bothFail, ask("wrong", withHash(`"narHash": "`+wrongHash+`",`)))
	w.want(sameValue, ask("pinned", pinned))
	w.excuseBefore(34, hashlessEntry)
	w.compare(ask("hashless", withHash("")))
	misdated := regexp.MustCompile(`"lastModified": \d+`).ReplaceAllString(files["flake.lock"], `"lastModified": 5`)
	w.excuse(misdatedEntry)
	w.compare(ask("misdated", join(files, testbed.Files{"flake.lock": misdated})))
}

func TestReferences(t *testing.T) {
	w := parallelWorld(t)
	r := w.publish("github.com/o/r", join(flake(""), under("sub", flake(""))))
	for _, ref := range []string{"refs/pull/7/head", "refs/heads/feature/x", "refs/heads/1.0+b"} {
		r.branch(ref)
	}
	w.publish("git.example.test/o/r", flake(""))
	hash := w.askNix(question{source: "github:o/r", attr: "v.sourceInfo.narHash"}).value
	exact := "github:o/r/" + r.head + "?narHash="
	for _, source := range []string{
		"github:o/r/pull/7/head",
		"git+https://github.com/o/r?ref=refs/pull/7/head",
		"github:o/r/feature/x?dir=sub",
		"gitlab:o/r?host=git.example.test",
		exact + url.QueryEscape(strings.Trim(hash, "\"\n")),
		"path:" + w.folder(r.files),
		"path:" + r.clone().Dir + "/sub",
	} {
		w.want(sameValue, question{source: source})
	}
	if nixMinor >= 26 {
		w.want(sameValue, question{source: "github:o/r?ref=1.0+b"})
	}
	r.branch("refs/tags/v1")
	w.excuse(tagAsBranch)
	w.compare(question{source: "git+https://github.com/o/r?ref=v1"})
	w.excuseBefore(26, wrongReferenceHash)
	w.compare(question{source: exact + url.QueryEscape(wrongHash)})
}

func TestLinks(t *testing.T) {
	w := parallelWorld(t)
	files := join(flake(""), under("sub", flake("")))
	gitHub := w.publish("github.com/o/r", files)
	gitHub.branch("refs/pull/7/head")
	gitHub.branch("refs/heads/feature/x")
	w.publish("gitlab.com/o/r", files).branch("refs/heads/feature/x")
	for link, reference := range map[string]string{
		"https://github.com/o/r/pull/7":                     "github:o/r/pull/7/head",
		"https://github.com/o/r/tree/feature/x/sub":         "github:o/r/feature/x?dir=sub",
		"https://www.github.com/o/r/blob/main/flake.nix#L4": "github:o/r/main",
		"https://gitlab.com/o/r/-/tree/feature/x/sub":       "gitlab:o/r/feature/x?dir=sub",
		"github:o/r/main~1":                                 "github:o/r/" + gitHub.Git("rev-parse", "main~1"),
	} {
		w.want(sameValue, question{source: link, nixSource: reference})
	}
}

func TestPastedFilesAreLikeEdits(t *testing.T) {
	w := parallelWorld(t)
	w.publish("github.com/o/dep", flake(""))
	r := w.publish("github.com/o/r", w.withLock(flake(`inputs.dep.url = "github:o/dep";`)))
	pasted := testbed.Files{"stamp": "edited\r\n", "new/file": ""}
	edited := r.clone()
	testbed.Write(t, edited.Dir, pasted)
	edited.Git("add", "new")
	w.want(sameValue, question{source: r.clone().Dir, files: pasted, nixSource: edited.Dir})
}

func TestPipeOperators(t *testing.T) {
	w := parallelWorld(t)
	w.publish("github.com/o/r", flakeOf("", "{ v = 1 |> toString; }"))
	w.want(since(24), question{source: "github:o/r", features: []string{"pipe-operators"}})
}

func TestAForgeThatRefuses(t *testing.T) {
	w := parallelWorld(t)
	refuse := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnavailableForLegalReasons) }
	r := w.publish("github.com/o/r", flake(""))
	w.hub.Handle(r.url()+"/info/refs", refuse)
	w.want(bothFail, question{source: "git+" + r.url()})
}
