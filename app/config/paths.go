package config

import (
	"os"
	"path/filepath"

	"genie/internal/audit"
	"genie/internal/fault"
)

// DefaultStateDir follows the XDG base directory rules.
func DefaultStateDir() (string, error) {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "genie"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fault.BadRequest.Errorf("no state directory (%w); give --state or set GENIE_STATE_DIR", err)
	}
	return filepath.Join(home, ".local/state/genie"), nil
}

// AuditLog is the audit record in a state directory.
func (c Config) AuditLog(stateDir string, warn func(error)) *audit.Log {
	return &audit.Log{Dir: filepath.Join(stateDir, "audit"), MaxBytes: c.Audit.MaxSize.Bytes, Warn: warn}
}

// KeyFile is where the owner's signing key is unless --key-file names another.
func (c Config) KeyFile() (string, error) {
	if c.Bank.KeyFile != "" {
		return c.Bank.KeyFile, nil
	}
	return DefaultKeyFile()
}

// DefaultKeyFile is the default of bank.keyFile.
func DefaultKeyFile() (string, error) {
	dir, err := os.UserConfigDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, "genie", "bank.key"), nil
}
