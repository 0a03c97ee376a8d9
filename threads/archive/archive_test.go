package archive

import (
	"testing"

	"genie/internal/fault"
	"genie/internal/testbed"
)

func TestNothingIsSentWithoutKeys(t *testing.T) {
	s3 := testbed.NewS3(t)
	o := Options(s3.S3Address)
	o.AccessKeyFile = ""
	testbed.WantError(t, New(o).Put(t.Context(), "key", []byte("{}")), fault.BadRequest, "AccessKeyFile")
	if s3.Puts.Load() > 0 {
		t.Error("it was sent unsigned")
	}
}
