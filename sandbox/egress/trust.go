package egress

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"sync"
)

// bundles holds each bundle that has been needed, by its path, since parsing one takes longer than a small download.
var bundles = struct {
	sync.Mutex
	pools map[string]*x509.CertPool
}{pools: map[string]*x509.CertPool{}}

func (p Policy) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if p.CABundle == "" {
		return config, nil
	}
	bundles.Lock()
	defer bundles.Unlock()
	if bundles.pools[p.CABundle] == nil {
		pool, err := loadBundle(p.CABundle)
		if err != nil {
			return nil, fmt.Errorf("read the trusted certificates: %w; check NIX_SSL_CERT_FILE", err)
		}
		bundles.pools[p.CABundle] = pool
	}
	config.RootCAs = bundles.pools[p.CABundle]
	return config, nil
}

func loadBundle(path string) (*x509.CertPool, error) {
	pem, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	if !pool.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no certificate", path)
	}
	return pool, nil
}
