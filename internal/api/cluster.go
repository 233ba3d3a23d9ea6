package api

import (
	"bufio"
	"context"
	"slices"
	"strconv"

	"connectrpc.com/connect"

	"github.com/morrow/morrow/internal/core/refusal"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const backupChunkBytes = 256 << 10

// GetCluster implements AdminService.
func (s *Service) GetCluster(ctx context.Context, _ *morrowv1.GetClusterRequest) (*morrowv1.GetClusterResponse, error) {
	c, err := s.leadLatest(ctx)
	if err != nil {
		return nil, err
	}
	return s.config.Cluster.Describe(c.term), nil
}

// MoveBucket implements AdminService.
func (s *Service) MoveBucket(ctx context.Context, req *morrowv1.MoveBucketRequest) (*morrowv1.MoveBucketResponse, error) {
	c, err := s.begin(ctx, req.Topic)
	if err != nil {
		return nil, err
	}
	bucket, err := strconv.ParseUint(req.Bucket, 10, 64)
	if err != nil {
		return nil, refusal.New(morrowv1.Reason_REASON_INVALID_ID, "bucket", "%s is not a bucket id that GetTopic gave", refusal.Quote(req.Bucket))
	}
	if err := (field{}).checkLength("node", req.Node, maxLabelBytes); err != nil {
		return nil, err
	}
	_, err = c.propose(&logv1.Command{Op: &logv1.Command_MoveBucket{MoveBucket: &logv1.MoveBucket{Bucket: bucket, Node: req.Node}}})
	return &morrowv1.MoveBucketResponse{}, err
}

// DrainNode implements AdminService.
func (s *Service) DrainNode(ctx context.Context, req *morrowv1.DrainNodeRequest) (*morrowv1.DrainNodeResponse, error) {
	c, err := s.lead(ctx)
	if err != nil {
		return nil, err
	}
	return &morrowv1.DrainNodeResponse{}, s.config.Cluster.Drain(ctx, c.term, req.Node, req.Undo)
}

// RemoveNode implements AdminService.
func (s *Service) RemoveNode(ctx context.Context, req *morrowv1.RemoveNodeRequest) (*morrowv1.RemoveNodeResponse, error) {
	c, err := s.lead(ctx)
	if err != nil {
		return nil, err
	}
	return &morrowv1.RemoveNodeResponse{}, s.config.Cluster.Remove(ctx, c.term, req.Node)
}

// UpgradeFormat implements AdminService.
func (s *Service) UpgradeFormat(ctx context.Context, _ *morrowv1.UpgradeFormatRequest) (*morrowv1.UpgradeFormatResponse, error) {
	c, err := s.lead(ctx)
	if err != nil {
		return nil, err
	}
	version, err := s.config.Cluster.UpgradeFormat(ctx, c.term)
	return &morrowv1.UpgradeFormatResponse{Format: int32(version)}, err
}

// Backup implements AdminService.
func (s *Service) Backup(ctx context.Context, _ *morrowv1.BackupRequest, stream *connect.ServerStream[morrowv1.BackupResponse]) error {
	if _, err := s.leadLatest(ctx); err != nil {
		return err
	}
	out := bufio.NewWriterSize(chunkWriter{stream}, backupChunkBytes)
	if err := s.config.Store.Backup(ctx, out); err != nil {
		return err
	}
	return out.Flush()
}

type chunkWriter struct {
	stream *connect.ServerStream[morrowv1.BackupResponse]
}

func (w chunkWriter) Write(p []byte) (n int, err error) {
	for chunk := range slices.Chunk(p, backupChunkBytes) {
		if err := w.stream.Send(&morrowv1.BackupResponse{Chunk: chunk}); err != nil {
			return n, err
		}
		n += len(chunk)
	}
	return n, nil
}
