package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"genie/internal/address"
	"genie/internal/defaults"
)

// check reports the first value that is well formed and cannot work.
func (c Config) check() error {
	return cmp.Or(
		c.checkLimits(),
		c.checkBank(),
		c.checkS3(),
		c.Guard.check("guard"),
		c.checkToolResults(),
		c.Distiller.check("distiller"),
		c.checkAddresses(),
		c.checkGate(),
	)
}

func (c Config) checkLimits() error {
	const kibibyte, mebibyte = 1 << 10, 1 << 20
	for _, s := range []struct {
		key          string
		value, least float64
		unit         string
	}{
		{"guardMaxConcurrency", float64(c.GuardMaxConcurrency), 1, ""},
		{"guardTimeoutMs", float64(c.GuardTimeoutMs), 1, ""},
		{"eval.memoryMax", float64(c.Eval.MemoryMax.Bytes) / mebibyte, defaults.MinEvalMemory / mebibyte, " MiB"},
		{"eval.maxConcurrent", float64(c.Eval.MaxConcurrent), 1, ""},
		{"eval.maxFetches", float64(c.Eval.MaxFetches), 1, ""},
		{"eval.maxQueued", float64(c.Eval.MaxQueued), 0, ""},
		{"audit.maxSize", float64(c.Audit.MaxSize.Bytes) / kibibyte, 64, " KiB"},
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
		if s.value < s.least || math.IsNaN(s.value) {
			return fmt.Errorf("%s must be at least %g%s", s.key, s.least, s.unit)
		}
	}
	switch {
	case c.Isolation != Full && c.Isolation != Baseline:
		return fmt.Errorf("isolation must be %q or %q", Full, Baseline)
	case c.Eval.CPUs > 4096 || c.Eval.MaxProcesses > 1<<22:
		return errors.New("eval.cpus must be at most 4096, and eval.maxProcesses at most 4194304")
	case c.Threads.CollectAfter.Value < c.Threads.CloseAfter.Value:
		return errors.New("threads.collectAfter must be at least threads.closeAfter")
	}
	return nil
}

func (c Config) checkBank() error {
	for _, item := range slices.Concat(c.Bank.PrivateMarkers, c.Bank.PrivateRepos) {
		if strings.TrimSpace(item) == "" {
			return errors.New(
				"bank.privateMarkers and bank.privateRepos must have no blank item, which would match everything")
		}
	}
	if c.Bank.PublicKey == "" {
		return nil
	}
	if err := c.Bank.PublicKey.Check(); err != nil {
		return fmt.Errorf("bank.publicKey: %w", err)
	}
	return nil
}

func (c Config) checkS3() error {
	var unset Config
	if c.S3 == unset.S3 {
		return nil
	}
	hasPath := strings.Count(c.S3.Endpoint.URL, "/") > len("//")
	required := []string{c.S3.Endpoint.URL, c.S3.Bucket, c.S3.AccessKeyFile, c.S3.SecretKeyFile}
	if hasPath || slices.Contains(required, "") {
		return errors.New("[s3] needs endpoint (with no path), bucket, accessKeyFile and secretKeyFile")
	}
	return nil
}

func (m Model) check(table string) error {
	if m == (Model{}) {
		return nil
	}
	goodTemperature := m.Temperature == nil || (*m.Temperature >= 0 && *m.Temperature <= 2)
	if m.Endpoint.URL == "" || m.Model == "" || !goodTemperature {
		return fmt.Errorf("[%s] needs endpoint and model, and any temperature must be from 0 to 2", table)
	}
	return nil
}

func (c Config) checkToolResults() error {
	if c.GuardToolResults && c.Guard.Model == "" {
		return errors.New("guardToolResults needs [guard], or every result would be withheld")
	}
	return nil
}

func (c Config) checkAddresses() error {
	if _, err := address.ParseAllowlist(c.Egress.Allow); err != nil {
		return fmt.Errorf("egress.allow: %w", err)
	}
	if err := address.CheckRewrites(c.Mirrors.Rewrite); err != nil {
		return fmt.Errorf("mirrors.rewrite: %w", err)
	}
	return nil
}

func (c Config) checkGate() error {
	if !slices.Contains([]string{"never", "on-request", "untrusted"}, c.Gate.ApprovalPolicy) {
		return errors.New(`gate.approvalPolicy must be "never", "on-request" or "untrusted"`)
	}
	if c.Gate.Sandbox != WorkspaceWrite && c.Gate.Sandbox != ReadOnly {
		return fmt.Errorf("gate.sandbox must be %q or %q", WorkspaceWrite, ReadOnly)
	}
	kinds := []string{ApproveCommandExecution, ApproveFileChange, ApprovePermissions, ApproveElicitation}
	for _, kind := range c.Gate.Approvals {
		if !slices.Contains(kinds, kind) {
			return fmt.Errorf("gate.approvals has %.40q; the kinds are %q, %q, %q and %q",
				kind, kinds[0], kinds[1], kinds[2], kinds[3])
		}
	}
	return nil
}
