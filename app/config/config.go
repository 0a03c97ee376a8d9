// Package config reads the settings file. An unknown key or a bad value is an error that names it.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"genie/app/gate"
	"genie/bank"
	"genie/eval"
	"genie/internal/fault"
	"genie/internal/textfile"
	"genie/mirrors"
	"genie/sandbox/egress"
)

// MaxBytes limits the settings file.
const MaxBytes = 1 << 20

// Config is every setting; docs/settings.md explains them.
type Config struct {
	Isolation           string `toml:"isolation"`
	GuardMaxConcurrency int    `toml:"guardMaxConcurrency"`
	GuardTimeoutMs      int    `toml:"guardTimeoutMs"`

	Eval struct {
		MemoryMax      Size     `toml:"memoryMax"`
		Timeout        Duration `toml:"timeout"`
		PrepareTimeout Duration `toml:"prepareTimeout"`
		MaxConcurrent  int      `toml:"maxConcurrent"`
		MaxQueued      int      `toml:"maxQueued"`
		MaxProcesses   int64    `toml:"maxProcesses"`
		CPUs           float64  `toml:"cpus"`
		InputsMax      Size     `toml:"inputsMax"`
	} `toml:"eval"`
	Egress struct {
		Allow []string `toml:"allow"`
	} `toml:"egress"`
	Mirrors struct {
		PerRepoMax   Size             `toml:"perRepoMax"`
		TotalMax     Size             `toml:"totalMax"`
		MemoryMax    Size             `toml:"memoryMax"`
		FetchTimeout Duration         `toml:"fetchTimeout"`
		Rewrite      mirrors.Rewrites `toml:"rewrite"`
	} `toml:"mirrors"`
	Threads struct {
		CloseAfter        Duration `toml:"closeAfter"`
		CollectAfter      Duration `toml:"collectAfter"`
		CheckoutsMax      Size     `toml:"checkoutsMax"`
		CheckoutsTotalMax Size     `toml:"checkoutsTotalMax"`
	} `toml:"threads"`
	S3 struct {
		Endpoint      Endpoint `toml:"endpoint"`
		Bucket        string   `toml:"bucket"`
		Region        string   `toml:"region"`
		Prefix        string   `toml:"prefix"`
		AccessKeyFile string   `toml:"accessKeyFile"`
		SecretKeyFile string   `toml:"secretKeyFile"`
	} `toml:"s3"`
	Audit struct {
		MaxSize Size `toml:"maxSize"`
	} `toml:"audit"`
	Tier1 struct {
		MaxConcurrentTurns int `toml:"maxConcurrentTurns"`
		MaxQueueWaitSecs   int `toml:"maxQueueWaitSecs"`
		QuestionTimeoutMs  int `toml:"questionTimeoutMs"`
		CheckinMs          int `toml:"checkinMs"`
	} `toml:"tier1"`
	Broker struct {
		MaxProposalsPerThreadPerDay int `toml:"maxProposalsPerThreadPerDay"`
	} `toml:"broker"`
	Bank struct {
		PrivateMarkers     []string       `toml:"privateMarkers"`
		PrivateRepos       []string       `toml:"privateRepos"`
		Dir                string         `toml:"dir"`
		QueueDir           string         `toml:"queueDir"`
		KeyFile            string         `toml:"keyFile"`
		PublicKey          bank.PublicKey `toml:"publicKey"`
		MaxQueued          int            `toml:"maxQueued"`
		MaxQueuedPerThread int            `toml:"maxQueuedPerThread"`
		Hindsight          struct {
			Endpoint  Endpoint `toml:"endpoint"`
			Bank      string   `toml:"bank"`
			TokenFile string   `toml:"tokenFile"`
		} `toml:"hindsight"`
	} `toml:"bank"`
	Guard     Model `toml:"guard"`
	Distiller Model `toml:"distiller"`
	Gate      struct {
		ApprovalPolicy string   `toml:"approvalPolicy"`
		Sandbox        string   `toml:"sandbox"`
		Approvals      []string `toml:"approvals"`
		AuthFile       string   `toml:"authFile"`
		ConfigFile     string   `toml:"configFile"`
		InitTimeout    Duration `toml:"initTimeout"`
	} `toml:"gate"`

	// File is where the settings were read from, if anywhere.
	File string `toml:"-"`
}

// GatePolicy is the part of [gate] that binds the runtime.
func (c Config) GatePolicy() gate.Policy {
	return gate.Policy{ApprovalPolicy: c.Gate.ApprovalPolicy, Sandbox: c.Gate.Sandbox, Approvals: c.Gate.Approvals}
}

// The values of Isolation.
const (
	Full     = "full"
	Baseline = "baseline"
)

// Model is a language model at an OpenAI-compatible endpoint.
type Model struct {
	Endpoint    Endpoint `toml:"endpoint"`
	Model       string   `toml:"model"`
	KeyFile     string   `toml:"keyFile"`
	Temperature *float64 `toml:"temperature"`
}

// Default is the settings when there is no file.
func Default() Config {
	var c Config
	c.Isolation, c.GuardMaxConcurrency, c.GuardTimeoutMs = Full, 1, 120_000
	c.Eval.MemoryMax, c.Eval.InputsMax = Size{4 << 30}, Size{16 << 30}
	c.Eval.Timeout, c.Eval.PrepareTimeout = Duration{120 * time.Second}, Duration{10 * time.Minute}
	c.Eval.MaxConcurrent, c.Eval.MaxProcesses, c.Eval.CPUs = 2, 256, 2
	c.Egress.Allow = []string{
		"github.com", "api.github.com", "codeload.github.com", "gitlab.com", "codeberg.org", "git.sr.ht",
		"channels.nixos.org", "releases.nixos.org",
	}
	c.Mirrors.PerRepoMax, c.Mirrors.TotalMax, c.Mirrors.MemoryMax = Size{2 << 30}, Size{32 << 30}, Size{2 << 30}
	c.Mirrors.FetchTimeout = Duration{10 * time.Minute}
	c.Threads.CloseAfter, c.Threads.CollectAfter = Duration{24 * time.Hour}, Duration{96 * time.Hour}
	c.Threads.CheckoutsMax, c.Threads.CheckoutsTotalMax = Size{2 << 30}, Size{16 << 30}
	c.Eval.MaxQueued, c.Audit.MaxSize = 256, Size{64 << 20}
	c.Tier1.MaxConcurrentTurns, c.Tier1.MaxQueueWaitSecs = 2, 180
	c.Broker.MaxProposalsPerThreadPerDay = 5
	c.Bank.PrivateMarkers = []string{"PRIVATE_MEMORY_MARKER", "tier:law", "tier:trap", "fleet:private"}
	c.Bank.MaxQueued, c.Bank.MaxQueuedPerThread, c.Bank.Hindsight.Bank = 1000, 20, "genie"
	c.Gate.ApprovalPolicy, c.Gate.Sandbox, c.Gate.InitTimeout = "never", gate.WorkspaceWrite, Duration{30 * time.Second}
	return c
}

// Load reads the file at path over the defaults. An empty path gives the defaults.
func Load(path string) (Config, error) {
	if path == "" {
		return Default(), nil
	}
	var c Config
	data, err := textfile.ReadFile(path, MaxBytes)
	if _, unreadable := errors.AsType[*os.PathError](err); unreadable {
		return Config{}, fault.BadRequest.Errorf("settings: %w; check --config and GENIE_CONFIG", err)
	}
	if err == nil {
		c, err = Parse(data)
	}
	if err != nil {
		return Config{}, fault.BadRequest.Errorf("settings in %s: %w", path, err)
	}
	c.File = path
	return c, nil
}

// pasted are the characters that look like TOML's syntax and are not.
const pasted = "\u00a0\u201c\u201d\u2018\u2019"

// Parse reads TOML over the defaults.
func Parse(data []byte) (Config, error) {
	c := Default()
	err := toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(&c)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := unknown.Errors[0].Position()
		return c, fmt.Errorf("line %d: there is no setting %q; docs/settings.md lists them", line, strings.Join(unknown.Errors[0].Key(), "."))
	}
	if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := bad.Position()
		key, why := strings.Join(bad.Key(), "."), strings.TrimPrefix(bad.Error(), "toml: ")
		// The library's words for a wrong type are about Go's structs.
		if kind, ok := strings.CutPrefix(why, "cannot decode TOML "); ok {
			why = "it cannot be a TOML " + strings.Fields(kind)[0] + "; docs/settings.md shows its form"
		} else if lines := bytes.Split(data, []byte("\n")); line <= len(lines) && bytes.ContainsAny(lines[line-1], pasted) {
			why += "; the line has a no-break space or a curly quote, as text copied from a page may, so type it again"
		}
		return c, fmt.Errorf("line %d: %s", line, strings.TrimPrefix(key+": "+why, ": "))
	}
	if err != nil {
		return c, fmt.Errorf("%s%w", keyOf(data, err), err)
	}
	for _, word := range []*string{&c.Isolation, &c.Gate.ApprovalPolicy, &c.Gate.Sandbox} {
		*word = strings.ToLower(*word)
	}
	return c, c.check()
}

// keyOf finds the key that the library leaves out when a size or time is a bare number.
func keyOf(data []byte, err error) string {
	var p unstable.Parser
	var table []string
	for p.Reset(data); p.NextExpression(); {
		var key []string
		for parts := p.Expression().Key(); parts.Next(); {
			key = append(key, string(parts.Node().Data))
		}
		if p.Expression().Kind != unstable.KeyValue {
			table = key
			continue
		}
		name := strings.Join(slices.Concat(table, key), ".")
		if alone := toml.Unmarshal(fmt.Appendf(nil, "%s = %s", name, p.Expression().Value().Data), new(Config)); alone != nil && alone.Error() == err.Error() {
			return name + ": "
		}
	}
	return ""
}

func (c Config) check() error {
	const mebibyte = 1 << 20
	for _, s := range []struct {
		key          string
		value, least float64
		unit         string
	}{
		{"guardMaxConcurrency", float64(c.GuardMaxConcurrency), 1, ""},
		{"guardTimeoutMs", float64(c.GuardTimeoutMs), 1, ""},
		{"eval.memoryMax", float64(c.Eval.MemoryMax.Bytes) / mebibyte, eval.MinMemory / mebibyte, " MiB"},
		{"eval.maxConcurrent", float64(c.Eval.MaxConcurrent), 1, ""},
		{"eval.maxQueued", float64(c.Eval.MaxQueued), 0, ""},
		{"audit.maxSize", float64(c.Audit.MaxSize.Bytes) / 1024, 64, " KiB"},
		{"eval.maxProcesses", float64(c.Eval.MaxProcesses), 32, ""},
		{"eval.cpus", c.Eval.CPUs, 0.01, ""},
		{"mirrors.memoryMax", float64(c.Mirrors.MemoryMax.Bytes) / mebibyte, 16, " MiB"},
		{"tier1.maxConcurrentTurns", float64(c.Tier1.MaxConcurrentTurns), 1, ""},
		{"tier1.maxQueueWaitSecs", float64(c.Tier1.MaxQueueWaitSecs), 1, ""},
		{"tier1.questionTimeoutMs", float64(c.Tier1.QuestionTimeoutMs), 0, ""},
		{"tier1.checkinMs", float64(c.Tier1.CheckinMs), 0, ""},
		{"broker.maxProposalsPerThreadPerDay", float64(c.Broker.MaxProposalsPerThreadPerDay), 0, ""},
		{"bank.maxQueued", float64(c.Bank.MaxQueued), 1, ""},
		{"bank.maxQueuedPerThread", float64(c.Bank.MaxQueuedPerThread), 1, ""},
	} {
		if !(s.value >= s.least) { // written so as to refuse NaN
			return fmt.Errorf("%s must be at least %g%s", s.key, s.least, s.unit)
		}
	}
	if c.Isolation != Full && c.Isolation != Baseline {
		return fmt.Errorf("isolation must be %q or %q", Full, Baseline)
	}
	if c.Eval.CPUs > 4096 || c.Eval.MaxProcesses > 1<<22 {
		return errors.New("eval.cpus must be at most 4096, and eval.maxProcesses at most 4194304")
	}
	if slices.ContainsFunc(slices.Concat(c.Bank.PrivateMarkers, c.Bank.PrivateRepos), func(s string) bool { return strings.TrimSpace(s) == "" }) {
		return errors.New("bank.privateMarkers and bank.privateRepos must have no blank item, which would match everything")
	}
	if c.Threads.CollectAfter.Value < c.Threads.CloseAfter.Value {
		return errors.New("threads.collectAfter must be at least threads.closeAfter")
	}
	if s := c.S3; s != (Config{}).S3 && (s.Endpoint.URL == "" || strings.Count(s.Endpoint.URL, "/") > 2 || s.Bucket == "" || s.AccessKeyFile == "" || s.SecretKeyFile == "") {
		return errors.New("[s3] needs endpoint (with no path), bucket, accessKeyFile and secretKeyFile")
	}
	for table, m := range map[string]Model{"guard": c.Guard, "distiller": c.Distiller} {
		if m != (Model{}) && (m.Endpoint.URL == "" || m.Model == "" || m.Temperature != nil && !(*m.Temperature >= 0 && *m.Temperature <= 2)) {
			return fmt.Errorf("[%s] needs endpoint and model, and any temperature must be from 0 to 2", table)
		}
	}
	if err := c.Bank.PublicKey.Check(); err != nil && c.Bank.PublicKey != "" {
		return fmt.Errorf("bank.publicKey: %w", err)
	}
	if _, err := egress.ParseAllowlist(c.Egress.Allow); err != nil {
		return fmt.Errorf("egress.allow: %w", err)
	}
	if err := c.Mirrors.Rewrite.Check(); err != nil {
		return fmt.Errorf("mirrors.rewrite: %w", err)
	}
	return c.GatePolicy().Check()
}
