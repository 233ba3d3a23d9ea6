package api

import (
	"bufio"
	"context"
	"io"
	"slices"
	"strconv"

	"connectrpc.com/connect"

	"github.com/morrow/morrow/internal/core/names"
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

// SetGroups implements AdminService.
func (s *Service) SetGroups(ctx context.Context, req *morrowv1.SetGroupsRequest) (*morrowv1.SetGroupsResponse, error) {
	switch {
	case req.Groups < 1 || req.Groups > names.MaxGroups:
		return nil, refusal.New(morrowv1.Reason_REASON_OUT_OF_RANGE, "groups", "is %d, and must be from 1 to %d", req.Groups, names.MaxGroups)
	case req.Replicas != 0 && req.Replicas != 3 && req.Replicas != 5:
		return nil, refusal.New(morrowv1.Reason_REASON_OUT_OF_RANGE, "replicas", "is %d, and must be 3 or 5", req.Replicas)
	}
	c, err := s.leadLatest(ctx)
	if err != nil {
		return nil, err
	}
	return &morrowv1.SetGroupsResponse{}, s.config.Cluster.SetGroups(ctx, c.term, uint32(req.Groups), uint32(req.Replicas))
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

// Promote implements AdminService. The call is a node's, and reaches no group.
func (s *Service) Promote(context.Context, *morrowv1.PromoteRequest) (*morrowv1.PromoteResponse, error) {
	return nil, refusal.New(morrowv1.Reason_REASON_NOT_PROMOTABLE, "", "a group is no standby")
}

// Backup implements AdminService.
func (s *Service) Backup(ctx context.Context, _ *morrowv1.BackupRequest, stream *connect.ServerStream[morrowv1.BackupResponse]) error {
	return StreamBackup(stream, func(to io.Writer) error { return s.WriteBackup(ctx, to) })
}

// WriteBackup writes that of this group.
func (s *Service) WriteBackup(ctx context.Context, to io.Writer) error {
	if _, err := s.leadLatest(ctx); err != nil {
		return err
	}
	return s.config.Store.Backup(ctx, to)
}

// StreamBackup sends what write writes, in chunks.
func StreamBackup(stream *connect.ServerStream[morrowv1.BackupResponse], write func(io.Writer) error) error {
	out := bufio.NewWriterSize(chunkWriter{stream}, backupChunkBytes)
	if err := write(out); err != nil {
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
