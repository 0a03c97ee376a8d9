package worker

import (
	"genie/app/agent"
	"genie/app/config"
	"genie/app/gate"
)

// Host confines any command as an evaluation is, and keeps it from the worker's own files.
func (w *Worker) Host() agent.Host {
	c := w.Config
	key, _ := config.DefaultKeyFile() // with no home there is none
	return agent.Host{
		Sandbox: w.Sandbox, Egress: w.Egress, Audit: w.Audit, Limits: Limits(c),
		Frozen: []string{c.File, c.Gate.ConfigFile},
		Hidden: []string{
			w.Dir, c.Bank.Dir, c.Bank.QueueDir, key, c.Bank.KeyFile, c.Bank.Hindsight.TokenFile,
			c.S3.AccessKeyFile, c.S3.SecretKeyFile, c.Guard.KeyFile, c.Distiller.KeyFile, c.Gate.AuthFile,
		},
	}
}

// Gate is [Worker.Host] for an agent's runtime.
func (w *Worker) Gate() gate.Gate {
	c := w.Config.Gate
	return gate.Gate{
		Host:        w.Host(),
		Policy:      gate.Policy{ApprovalPolicy: c.ApprovalPolicy, Sandbox: c.Sandbox, Approvals: c.Approvals},
		AuthFile:    c.AuthFile,
		ConfigFile:  c.ConfigFile,
		InitTimeout: c.InitTimeout.Value,
		Dir:         w.path("gate"),
		Keep:        w.Config.Threads.CollectAfter.Value,
		Screen:      w.Memory.Screen,
		Warn:        w.warn,
	}
}
