package admit

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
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

var errNoKey = fault.BadRequest.Errorf("there is no signing key; load one with UseKey")

// Public is the half that the worker holds, or "" for the zero Key.
func (k Key) Public() bank.PublicKey {
	if k.private == nil {
		return ""
	}
	return bank.NewPublicKey(ed25519.PublicKey(k.private[ed25519.SeedSize:]))
}

// CheckPrivate refuses a secret's file that others can read or write.
func CheckPrivate(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return fault.BadRequest.Wrap(err)
	}
	if mode := info.Mode().Perm(); mode&0o077 != 0 {
		return fault.BadRequest.Errorf("%s is open to other users (mode %04o); "+
			"run chmod 600 on it, and replace the secret if anyone may have read it", path, mode)
	}
	return nil
}

const maxKeyFileBytes = 16 << 10

// LoadKey reads a key in PKCS #8 PEM.
func LoadKey(path string) (Key, error) {
	data, err := textfile.ReadFile(path, maxKeyFileBytes)
	if err != nil {
		return Key{}, fault.BadRequest.Errorf("the signing key: %w; "+
			"give --key-file, or run genie-bank-review init", err)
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
	return Key{}, fault.BadRequest.Errorf("%s is not an Ed25519 key as genie-bank-review init writes it; "+
		"check --key-file", path)
}

// createKey never replaces a file.
func createKey(path string) (Key, error) {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return Key{}, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		return Key{}, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return Key{}, err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return Key{}, fault.BadRequest.Errorf("%s exists, and a key is never overwritten; name another file", path)
	}
	if err != nil {
		return Key{}, err
	}
	writeErr := writeKey(f, der)
	// A mark left by an earlier key of this name is another bank's.
	markErr := os.RemoveAll(MarkFile(path))
	return Key{private}, errors.Join(writeErr, markErr)
}

// writeKey fills a new file, makes it durable and closes it.
func writeKey(f *os.File, der []byte) error {
	defer f.Close()
	if err := pem.Encode(f, &pem.Block{Type: "PRIVATE KEY", Bytes: der}); err != nil {
		return err
	}
	if err := f.Sync(); err != nil {
		return err
	}
	if err := f.Close(); err != nil {
		return err
	}
	return durable.SyncDir(filepath.Dir(f.Name()))
}

// MarkFile is where the key's holder notes the newest record, so as never to sign on top of an older copy.
func MarkFile(keyFile string) string { return keyFile + ".seen" }
