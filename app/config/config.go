// Package config reads the settings file. An unknown key or a bad value is an error that names it.
// Both programs read the same file, so this package links nothing that the settings are for.
//
// Like all of app, it is the programs' own and is not offered as a library.
package config

import (
	"time"

	"genie/bank"
	"genie/internal/defaults"
)

// Config is every setting; docs/settings.md explains them.
type Config struct {
	Isolation           string `toml:"isolation"`
	GuardMaxConcurrency int    `toml:"guardMaxConcurrency"`
	GuardTimeoutMs      int    `toml:"guardTimeoutMs"`
	GuardToolResults    bool   `toml:"guardToolResults"`

	Eval struct {
		MemoryMax      Size     `toml:"memoryMax"`
		Timeout        Duration `toml:"timeout"`
		PrepareTimeout Duration `toml:"prepareTimeout"`
		MaxConcurrent  int      `toml:"maxConcurrent"`
		MaxFetches     int      `toml:"maxFetches"`
		MaxQueued      int      `toml:"maxQueued"`
		MaxProcesses   int64    `toml:"maxProcesses"`
		CPUs           float64  `toml:"cpus"`
		InputsMax      Size     `toml:"inputsMax"`

		Keep    bool     `toml:"keep"`
		KeptMax Size     `toml:"keptMax"`
		KeptFor Duration `toml:"keptFor"`

		Features []string          `toml:"features"`
		Registry map[string]string `toml:"registry"`
	} `toml:"eval"`
	Egress struct {
		Allow             []string `toml:"allow"`
		LockedFromAnyHost bool     `toml:"lockedFromAnyHost"`
	} `toml:"egress"`
	Mirrors struct {
		PerRepoMax   Size              `toml:"perRepoMax"`
		TotalMax     Size              `toml:"totalMax"`
		MemoryMax    Size              `toml:"memoryMax"`
		FetchTimeout Duration          `toml:"fetchTimeout"`
		Rewrite      map[string]string `toml:"rewrite"`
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

// The values of Isolation.
const (
	Full     = "full"
	Baseline = "baseline"
)

// The values of gate.sandbox, by Codex's names.
const (
	WorkspaceWrite = "workspace-write"
	ReadOnly       = "read-only"
)

// The values in gate.approvals: the kinds of request that the backend may answer.
const (
	ApproveCommandExecution = "commandExecution"
	ApproveFileChange       = "fileChange"
	ApprovePermissions      = "permissions"
	ApproveElicitation      = "elicitation"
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
	c.Isolation = Full
	c.GuardMaxConcurrency = defaults.GuardConcurrency
	c.GuardTimeoutMs = int(defaults.GuardTimeout.Milliseconds())

	c.Eval.MemoryMax.Bytes = defaults.EvalMemory
	c.Eval.Timeout.Value = defaults.EvalTimeout
	c.Eval.PrepareTimeout.Value = defaults.PrepareTimeout
	c.Eval.MaxConcurrent = defaults.MaxConcurrent
	c.Eval.MaxFetches = defaults.MaxFetches
	c.Eval.MaxQueued = 256
	c.Eval.Keep = true
	c.Eval.KeptMax.Bytes = defaults.KeptMax
	c.Eval.KeptFor.Value = defaults.KeptFor
	c.Eval.MaxProcesses = defaults.EvalProcesses
	c.Eval.CPUs = defaults.EvalCPUs
	c.Eval.InputsMax.Bytes = defaults.InputsMax
	c.Eval.Registry = defaults.Registry()
	c.Egress.Allow = []string{
		"github.com", "api.github.com", "codeload.github.com", "gitlab.com", "codeberg.org", "git.sr.ht",
		"channels.nixos.org", "releases.nixos.org", "nixos.org",
		"raw.githubusercontent.com", "objects.githubusercontent.com", "release-assets.githubusercontent.com",
		"gist.github.com", "gist.githubusercontent.com",
		"flakehub.com", "api.flakehub.com", "git.lix.systems", "gitlab.freedesktop.org",
	}

	c.Mirrors.PerRepoMax.Bytes = defaults.PerRepoMax
	c.Mirrors.TotalMax.Bytes = defaults.MirrorsMax
	c.Mirrors.MemoryMax.Bytes = defaults.GitMemory
	c.Mirrors.FetchTimeout.Value = defaults.FetchTimeout

	c.Threads.CloseAfter.Value = defaults.CloseAfter
	c.Threads.CollectAfter.Value = defaults.CollectAfter
	c.Threads.CheckoutsMax.Bytes = defaults.CheckoutsMax
	c.Threads.CheckoutsTotalMax.Bytes = defaults.CheckoutsTotalMax
	c.Audit.MaxSize.Bytes = 64 << 20
	c.Tier1.MaxConcurrentTurns = 2
	c.Tier1.MaxQueueWaitSecs = 180
	c.Broker.MaxProposalsPerThreadPerDay = 5

	c.Bank.PrivateMarkers = []string{"PRIVATE_MEMORY_MARKER", "tier:law", "tier:trap", "fleet:private"}
	c.Bank.MaxQueued = defaults.MaxQueued
	c.Bank.MaxQueuedPerThread = defaults.MaxQueuedPerThread
	c.Bank.Hindsight.Bank = "genie"

	c.Gate.ApprovalPolicy = "never"
	c.Gate.Sandbox = WorkspaceWrite
	c.Gate.InitTimeout.Value = 30 * time.Second
	return c
}
