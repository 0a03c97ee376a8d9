package testbed

import (
	"crypto/rand"
	"fmt"
	"html"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// S3 is a bucket behind a loopback listener. It is the real server that .ci/with-s3
// names in the environment, or else a stand-in that knows three calls.
type S3 struct {
	S3Address
	Down atomic.Bool
	Puts atomic.Int64

	client *minio.Client
}

// S3Address has the fields of archive.Options, to which it converts.
type S3Address struct {
	Endpoint, Region, Bucket, Prefix string
	AccessKeyFile, SecretKeyFile     string
}

// NewS3 returns an empty part of a bucket.
func NewS3(tb testing.TB) *S3 {
	tb.Helper()
	var backend http.Handler = &fakeS3{objects: map[string][]byte{}}
	access, secret := rand.Text(), rand.Text()
	if address := os.Getenv("GENIE_TEST_S3"); address != "" {
		access, secret = os.Getenv("GENIE_TEST_S3_ACCESS"), os.Getenv("GENIE_TEST_S3_SECRET")
		backend = httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	}
	s := &S3{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.Down.Load() {
			w.WriteHeader(http.StatusForbidden) // which the client does not wait to retry
			return
		}
		if r.Method == http.MethodPut {
			s.Puts.Add(1)
		}
		backend.ServeHTTP(w, r)
	}))
	tb.Cleanup(server.Close)
	dir := Write(tb, tb.TempDir(), Files{"access": access, "secret": secret + "\n"})
	s.S3Address = S3Address{
		Endpoint: server.URL, Region: "us-east-1", Bucket: "genie", Prefix: rand.Text() + "/",
		AccessKeyFile: dir + "/access", SecretKeyFile: dir + "/secret",
	}
	client, err := minio.New(server.Listener.Addr().String(), &minio.Options{
		Creds: credentials.NewStaticV4(access, secret, ""), Region: s.Region,
	})
	Check(tb, err)
	s.client = client
	return s
}

// Settings is the bucket as TOML.
func (s *S3) Settings() string {
	return fmt.Sprintf(
		"s3 = {endpoint = %q, region = %q, bucket = %q, prefix = %q, accessKeyFile = %q, secretKeyFile = %q}\n",
		s.Endpoint, s.Region, s.Bucket, s.Prefix, s.AccessKeyFile, s.SecretKeyFile)
}

// Last is the object whose key sorts last among those that start with prefix.
func (s *S3) Last(tb testing.TB, prefix string) string {
	tb.Helper()
	var last string
	listing := minio.ListObjectsOptions{Prefix: s.Prefix + prefix, Recursive: true}
	for object := range s.client.ListObjectsIter(tb.Context(), s.Bucket, listing) {
		Check(tb, object.Err)
		last = max(last, object.Key)
	}
	if last == "" {
		return ""
	}
	object, err := s.client.GetObject(tb.Context(), s.Bucket, last, minio.GetObjectOptions{})
	Check(tb, err)
	defer object.Close()
	data, err := io.ReadAll(object)
	Check(tb, err)
	return string(data)
}

type fakeS3 struct {
	mu      sync.Mutex
	objects map[string][]byte
}

func (f *fakeS3) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
	switch key := strings.TrimPrefix(r.URL.Path, "/genie/"); {
	case r.Method == http.MethodPut:
		if body, err := io.ReadAll(r.Body); err == nil {
			f.objects[key] = body
		}
	case key != "":
		_, _ = w.Write(f.objects[key])
	default:
		fmt.Fprint(w, "<ListBucketResult>")
		for _, key := range slices.Sorted(maps.Keys(f.objects)) {
			if strings.HasPrefix(key, r.FormValue("prefix")) {
				fmt.Fprintf(w, "<Contents><Key>%s</Key></Contents>", html.EscapeString(key))
			}
		}
		fmt.Fprint(w, "</ListBucketResult>")
	}
}
