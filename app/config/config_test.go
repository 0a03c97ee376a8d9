package config

import (
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"genie/internal/fault"
	"genie/internal/testbed"
)

func load(t *testing.T, text string) (Config, error) {
	t.Helper()
	dir := testbed.Write(t, t.TempDir(), testbed.Files{"genie.toml": text})
	return Load(filepath.Join(dir, "genie.toml"))
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "[eval]\nmemoryMax = \"3GiB\"\ntimeout = \"90s\"\ncpus = 1\n[egress]\nallow = []\n"
	want := Default()
	want.Eval.MemoryMax.Bytes = 3 << 30
	want.Eval.Timeout.Value = 90 * time.Second
	want.Eval.CPUs = 1
	want.Egress.Allow = []string{}
	for _, change := range []struct{ from, to string }{
		{"", ""},
		{"[eval]", "\ufeff[eval]"},
		{"\n", "\r\n"},
		{"[eval]\nmemoryMax", "[Eval]\nMemorymax"},
		{`"90s"`, `"1m 30S"`},
		{"[eval]", "isolation = 'FULL'\ngate.sandbox = 'Workspace-Write'\n[eval]"},
		{"3GiB", "3G"},
		{"3GiB", "3 GiB"},
		{"3GiB", "3Gi"},
		{"3GiB", "3gib"},
		{"3GiB", "3072M"},
		{`"3GiB"`, "3221225472"},
	} {
		got, err := load(t, strings.ReplaceAll(clean, change.from, change.to))
		want.File = got.File
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: %+v, %v", change.to, got.Eval, err)
		}
	}
}

func TestAPartialRegistryKeepsTheOtherNames(t *testing.T) {
	want := Default().Eval.Registry
	want["nixpkgs"], want["mine"] = "o/nixpkgs", "/srv/mine"
	for _, text := range []string{
		"[eval.registry]\nnixpkgs = 'o/nixpkgs'\nmine = '/srv/mine'",
		"[eval]\nregistry = {nixpkgs = 'o/nixpkgs', mine = '/srv/mine'}",
		"eval.registry.nixpkgs = 'o/nixpkgs'\neval.registry.mine = '/srv/mine'",
	} {
		got, err := load(t, text)
		if err != nil || !reflect.DeepEqual(got.Eval.Registry, want) || len(want) != 4 {
			t.Errorf("%q: %v, %v", text, got.Eval.Registry, err)
		}
	}
	if Default().Eval.Registry["mine"] != "" {
		t.Error("a file changed the defaults")
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	for text, words := range map[string][]string{
		"[eval]\nmemory = 1":                             {"line 2", `"eval.memory"`},
		"[evals]\nx = 1":                                 {`"evals"`},
		"[eval]\nmemoryMax = \"lots\"":                   {"eval.memoryMax", "not a size"},
		"[eval]\nmemoryMax = \"1,5GiB\"":                 {"eval.memoryMax", "not a size"},
		"[eval]\nmemoryMax = \"-1G\"":                    {"eval.memoryMax"},
		"[eval]\nmemoryMax = 4096":                       {"eval.memoryMax", "no unit"},
		"[eval]\nmemoryMax = \"4MiB\"":                   {"eval.memoryMax", "32 MiB"},
		"[mirrors]\ntotalMax = 32":                       {"mirrors.totalMax", "no unit"},
		"[bank]\npublicKey = \"x\"":                      {"bank.publicKey", "ed25519:"},
		"[bank]\nprivateRepos = [\" \"]":                 {"bank.privateRepos", "blank"},
		"[bank.hindsight]\nendpoint = \"localhost\"":     {"bank.hindsight.endpoint", "http://"},
		"[eval]\ntimeout = 120":                          {"line 2", "eval.timeout", "unit"},
		"eval = {cpus = 1, timeout = 1.5}":               {"line 1", `"1.5"`, "unit"},
		"s3.endpoint = true":                             {"s3.endpoint", "http://"},
		"gate.approvals = ['all']":                       {"gate.approvals", `"all"`},
		"guardToolResults = true":                        {"guardToolResults", "[guard]"},
		"gate.sandbox = 'none'":                          {"gate.sandbox", "read-only"},
		"[eval]\ntimeout = \"0s\"":                       {"eval.timeout"},
		"[eval]\nmaxConcurrent = 0":                      {"eval.maxConcurrent", "at least 1"},
		"[eval]\nmaxConcurrent = \"2\"":                  {"eval.maxConcurrent", "string"},
		"[eval]\ncpus =\u00a01":                          {"line 2", "no-break space"},
		"[eval]\nfeatures = \"pipe-operators\"":          {"eval.features", "string"},
		"[eval.registry]\nnixpkgs = 25":                  {"eval.registry.nixpkgs", "integer"},
		"[egress]\nlockedFromAnyHost = \"yes\"":          {"egress.lockedFromAnyHost", "string"},
		"[eval]\ncpus = nan":                             {"eval.cpus"},
		"[egress]\nallow = \"a.test\"":                   {"egress.allow"},
		"[egress]\nallow = [\"https://a.test\"]":         {"egress.allow", "https://a.test"},
		"[mirrors.rewrite]\n\"https://a/\" = \"ssh://\"": {"mirrors.rewrite", "file:///"},
		"[eval":                         {"line 1"},
		strings.Repeat("#", MaxBytes+1): {"larger than"},
	} {
		_, err := load(t, text)
		testbed.WantError(t, err, fault.BadRequest, append(words, "genie.toml")...)
	}
	_, err := Load("absent.toml")
	testbed.WantError(t, err, fault.BadRequest, "absent.toml")
}
