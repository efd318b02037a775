"""Carrying a video's audio streams into another container."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import cast

import av
from av.container import InputContainer, OutputContainer

from cocolot.errors import CocolotError
from cocolot.media.read.container import convert_to_fraction

# The codecs that players accept in each container. Any other is encoded as the first.
AUDIO_CODECS = {
    "mp4": ("aac", "mp3", "ac3", "eac3", "alac", "flac", "opus"),
    "mov": ("aac", "mp3", "ac3", "alac", "pcm_s16le", "pcm_s16be", "pcm_s24le", "pcm_s24be"),
    "matroska": ("aac", "mp3", "mp2", "ac3", "eac3", "alac", "flac", "opus", "vorbis", "pcm_s16le", "pcm_s24le"),
    "webm": ("opus", "vorbis"),
}
ENCODER_NAMES = {"opus": "libopus"}
SAMPLE_RATE, BIT_RATE_PER_CHANNEL = 48000, 96000
# Timestamps that go back by more than this many seconds have restarted, as in concatenated files.
MIN_RESTART_INTERVAL = 0.1


class AudioCopier:
    """Adds every audio stream of `source` to `output`.

    `origins` holds the source's time, in seconds, that is 0 in the output: one for each concatenated part.
    """

    def __init__(self, source: InputContainer, output: OutputContainer, origins: Sequence[Fraction]) -> None:
        codec_names = AUDIO_CODECS[output.format.name]
        # A stream without a decoder, such as an iPhone's spatial audio, accompanies an ordinary one.
        streams = [stream for stream in source.streams.audio if stream.codec_context]
        if source.streams.audio and not streams:
            raise CocolotError(f"The audio of {source.name} cannot be decoded. Convert it, or add --no-audio.")
        self._output, self._streams = output, {}
        self._transcoded_indices = set()
        for stream in streams:
            if stream.codec_context.codec.canonical_name in codec_names:
                output_stream = output.add_stream_from_template(stream)
            else:
                channel_count = stream.codec_context.layout.nb_channels
                encoder_name = ENCODER_NAMES.get(codec_names[0], codec_names[0])
                options = {"b": str(BIT_RATE_PER_CHANNEL * channel_count)}
                new_stream = output.add_stream(encoder_name, SAMPLE_RATE, options, layout=f"{channel_count}c")
                output_stream = cast(av.AudioStream, new_stream)
                self._transcoded_indices.add(stream.index)
            output_stream.disposition = stream.disposition
            output_stream.metadata.update({key: value for key, value in stream.metadata.items() if key == "language"})
            self._streams[stream.index] = output_stream
        self._packets = _shift_packets(source.demux(tuple(streams)), origins) if streams else iter(())
        self._copied_time = -math.inf

    def copy_until(self, time: float) -> None:
        """Write the audio up to `time` seconds. Called for each video frame, it keeps the streams interleaved."""
        while self._copied_time < time and (item := next(self._packets, None)):
            self._copied_time, index, packet = item
            output_stream = self._streams[index]
            if index in self._transcoded_indices:
                self._transcode_packet(packet, output_stream)
            elif packet.size:
                packet.stream = output_stream
                self._output.mux(packet)

    def finish(self) -> None:
        self.copy_until(math.inf)
        for index in self._transcoded_indices:
            self._output.mux(self._streams[index].encode(None))

    def _transcode_packet(self, packet: av.Packet, output_stream: av.AudioStream) -> None:
        try:
            frames = packet.decode()
        except av.InvalidDataError:  # A recording may start or end inside an audio frame.
            return
        for frame in frames:
            self._output.mux(output_stream.encode(frame))


def _shift_packets(packets: Iterator[av.Packet], origins: Sequence[Fraction]) -> Iterator[tuple[float, int, av.Packet]]:
    """Yield `(time, stream_index, packet)`, with the output's timestamps."""
    timelines: dict[int, _Timeline] = {}
    time = 0.0
    for packet in packets:
        assert packet.stream
        index, time_base = packet.stream.index, convert_to_fraction(packet.stream.time_base)
        if packet.size:  # An empty packet only flushes the decoder.
            if index not in timelines:
                timelines[index] = _Timeline(origins, time_base)
            if (timestamp := timelines[index].convert_timestamp(packet.pts, packet.duration or 1)) is None:
                continue
            packet.pts = packet.dts = timestamp
            time = float(timestamp * time_base)
        yield time, index, packet


class _Timeline:
    """Maps one stream's timestamps to increasing ones, taking the next of `origins` each time that they restart."""

    def __init__(self, origins: Sequence[Fraction], time_base: Fraction) -> None:
        self._offsets = (-round(origin / time_base) for origin in origins)
        self._offset, self._restart_threshold = next(self._offsets), MIN_RESTART_INTERVAL / time_base
        self._previous_input = self._previous_output = -(2**63)
        self._previous_end = 0

    def convert_timestamp(self, timestamp: int | None, duration: int) -> int | None:
        """Return None for a packet that overlaps audio that is already written."""
        if timestamp is None:
            timestamp = self._previous_end - self._offset
        if timestamp < self._previous_input - self._restart_threshold:
            self._offset = next(self._offsets, self._previous_end - timestamp)
        self._previous_input = timestamp
        if timestamp + self._offset + duration <= self._previous_output:
            return None
        self._previous_output = max(timestamp + self._offset, self._previous_output + 1)
        self._previous_end = self._previous_output + duration
        return self._previous_output
