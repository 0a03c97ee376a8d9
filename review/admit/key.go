package admit

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"genie/bank"
	"genie/internal/durable"
	"genie/internal/fault"
	"genie/internal/textfile"
)

// Key is the write credential.
type Key struct{ private ed25519.PrivateKey }

// Public is the half that the worker holds.
func (k Key) Public() bank.PublicKey {
	return bank.NewPublicKey(ed25519.PublicKey(k.private[ed25519.SeedSize:]))
}

// CheckPrivate refuses a secret's file that others can read or write.
func CheckPrivate(path string) error {
	info, err := os.Stat(path)
	if err == nil && info.Mode().Perm()&0o077 != 0 {
		err = fmt.Errorf("%s is open to other users (mode %04o); run chmod 600 on it, and replace the secret if anyone may have read it", path, info.Mode().Perm())
	}
	return fault.BadRequest.Wrap(err)
}

// LoadKey reads a key in PKCS #8 PEM.
func LoadKey(path string) (Key, error) {
	data, err := textfile.ReadFile(path, 16<<10)
	if err != nil {
		return Key{}, fault.BadRequest.Errorf("the signing key: %w; give --key-file, or run genie-bank-review init", err)
	}
	if err := CheckPrivate(path); err != nil {
		return Key{}, err
	}
	if block, _ := pem.Decode(data); block != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes) // a failure is not a key either
		if private, ok := parsed.(ed25519.PrivateKey); ok {
			return Key{private}, nil
		}
	}
	return Key{}, fault.BadRequest.Errorf("%s is not an Ed25519 key as genie-bank-review init writes it; check --key-file", path)
}

// createKey never replaces a file.
func createKey(path string) (Key, error) {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return Key{}, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(private)
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return Key{}, err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return Key{}, fault.BadRequest.Errorf("%s exists, and a key is never overwritten; name another file", path)
	} else if err != nil {
		return Key{}, err
	}
	err = errors.Join(pem.Encode(f, &pem.Block{Type: "PRIVATE KEY", Bytes: der}), f.Sync(), f.Close(), durable.SyncDir(filepath.Dir(path)))
	// A mark left by an earlier key of this name is another bank's.
	return Key{private}, errors.Join(err, os.RemoveAll(MarkFile(path)))
}

// MarkFile is where the key's holder notes the newest record, so as never to sign on top of an older copy.
func MarkFile(keyFile string) string { return keyFile + ".seen" }
