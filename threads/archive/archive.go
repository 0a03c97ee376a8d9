// Package archive keeps threads' transcripts in an S3 bucket. A Put that returns no error is stored whole.
package archive

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"genie/internal/fault"
	"genie/internal/textfile"
)

// Options say where the bucket is. Region and Prefix may be empty.
// Nothing is taken from the environment or an instance's metadata.
type Options struct {
	Endpoint, Region, Bucket, Prefix string
	AccessKeyFile, SecretKeyFile     string
}

const (
	timeout        = 30 * time.Second
	maxObjectBytes = 128 << 20
)

// Bucket is safe for concurrent use.
type Bucket struct {
	opts   Options
	client func() (*minio.Client, error)
}

// New reads no file and contacts nothing until the bucket is used.
func New(o Options) *Bucket { return &Bucket{o, sync.OnceValues(o.connect)} }

func (o Options) connect() (*minio.Client, error) {
	if slices.Contains([]string{o.Endpoint, o.Bucket, o.AccessKeyFile, o.SecretKeyFile}, "") {
		return nil, fault.BadRequest.Errorf("archive.Options needs Endpoint, Bucket, AccessKeyFile and SecretKeyFile")
	}
	endpoint, err := url.Parse(o.Endpoint)
	if err != nil {
		return nil, err
	}
	return minio.New(endpoint.Host, &minio.Options{
		Creds: credentials.New(keyFiles(o)), Secure: endpoint.Scheme == "https", Region: o.Region,
		MaxRetries: 2, // the caller tries again later
	})
}

// keyFiles are read for each request, so new keys need no restart.
type keyFiles Options

func (keyFiles) IsExpired() bool { return true }

func (k keyFiles) RetrieveWithCredContext(*credentials.CredContext) (credentials.Value, error) {
	return k.Retrieve()
}

func (k keyFiles) Retrieve() (v credentials.Value, err error) {
	v.SignerType = credentials.SignatureV4
	if v.AccessKeyID, err = textfile.ReadToken(k.AccessKeyFile); err != nil {
		return v, fmt.Errorf("s3.accessKeyFile: %w", err)
	}
	if v.SecretAccessKey, err = textfile.ReadToken(k.SecretKeyFile); err != nil {
		return v, fmt.Errorf("s3.secretKeyFile: %w", err)
	}
	return v, nil
}

func (b *Bucket) with(ctx context.Context, f func(context.Context, *minio.Client) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	client, err := b.client()
	if err != nil {
		return fmt.Errorf("the S3 bucket %s: %w", b.opts.Bucket, err)
	}
	if err := f(ctx, client); err != nil {
		return fmt.Errorf("the S3 bucket %s: %w", b.opts.Bucket, err)
	}
	return nil
}

// Check reports whether the bucket is there and the keys are accepted.
func (b *Bucket) Check(ctx context.Context) error {
	_, err := b.List(ctx, "doctor/")
	return err
}

// Put stores JSON under a key.
func (b *Bucket) Put(ctx context.Context, key string, data []byte) error {
	return b.with(ctx, func(ctx context.Context, c *minio.Client) error {
		// One request with Content-MD5 is what every S3 server understands.
		options := minio.PutObjectOptions{
			ContentType: "application/json", DisableMultipart: true, SendContentMd5: true, DisableContentSha256: true,
		}
		_, err := c.PutObject(ctx, b.opts.Bucket, b.opts.Prefix+key, bytes.NewReader(data), int64(len(data)), options)
		return err
	})
}

// List returns the keys in a folder, in order.
func (b *Bucket) List(ctx context.Context, folder string) (keys []string, err error) {
	err = b.with(ctx, func(ctx context.Context, c *minio.Client) error {
		options := minio.ListObjectsOptions{Prefix: b.opts.Prefix + folder, Recursive: true}
		for object := range c.ListObjectsIter(ctx, b.opts.Bucket, options) {
			if object.Err != nil {
				return object.Err
			}
			keys = append(keys, strings.TrimPrefix(object.Key, b.opts.Prefix))
		}
		return ctx.Err() // a listing that was cut short ends in silence
	})
	slices.Sort(keys)
	return keys, err
}

// Get returns an object.
func (b *Bucket) Get(ctx context.Context, key string) (data []byte, err error) {
	err = b.with(ctx, func(ctx context.Context, c *minio.Client) error {
		object, err := c.GetObject(ctx, b.opts.Bucket, b.opts.Prefix+key, minio.GetObjectOptions{})
		if err != nil {
			return err
		}
		defer object.Close()
		data, err = io.ReadAll(io.LimitReader(object, maxObjectBytes))
		return err
	})
	return data, err
}
