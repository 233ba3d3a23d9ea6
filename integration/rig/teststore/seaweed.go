package teststore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"gocloud.dev/blob"

	"github.com/morrow/morrow/integration/rig/testcluster"
)

const identities = `{"identities": [{"name": "test", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin", "Read", "Write", "List"]}]}`

// startSeaweed returns before the server answers.
func startSeaweed(dir, id, secret string) (endpoint string, stop func(), err error) {
	config := filepath.Join(dir, "s3.json")
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(config, fmt.Appendf(nil, identities, id, secret), 0o600)); err != nil {
		return "", nil, err
	}
	portFlags := []string{"s3.port", "s3.port.grpc", "master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc"}
	ports, release, err := testcluster.ReservePorts(len(portFlags))
	if err != nil {
		return "", nil, err
	}
	cmd := exec.Command("weed", "server", "-s3", "-dir=.", "-s3.config=s3.json", "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
		"-master.peers=none", "-master.telemetry=false", "-master.volumeSizeLimitMB=1024", "-volume.max=64",
		"-s3.port.iceberg=0", "-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock")
	for i, flag := range portFlags {
		cmd.Args = append(cmd.Args, "-"+flag+"="+ports[i])
	}
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir}
	kill, err := testcluster.StartProgram(cmd, filepath.Join(dir, "weed.log"))
	if err != nil {
		release()
		return "", nil, fmt.Errorf("start SeaweedFS, which conda-forge has as seaweedfs: %w", err)
	}
	return "http://127.0.0.1:" + ports[0], func() { kill(); release() }, nil
}

// awaitSeaweed makes the bucket, and waits until it takes objects.
func awaitSeaweed(ctx context.Context, dir string, client *s3.Client, bucket *blob.Bucket) error {
	ctx, cancel := context.WithTimeout(ctx, testcluster.Patience)
	defer cancel()
	err := testcluster.Until(ctx, func(ctx context.Context) error {
		_, made := client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: new(bucketName)})
		if err := bucket.WriteAll(ctx, "probe", make([]byte, 4096), nil); err != nil {
			return errors.Join(made, err)
		}
		return bucket.Delete(ctx, "probe")
	})
	if err != nil {
		log, _ := os.ReadFile(filepath.Join(dir, "weed.log"))
		return fmt.Errorf("SeaweedFS did not start: %w\n%s", err, log[max(0, len(log)-4096):])
	}
	return nil
}
