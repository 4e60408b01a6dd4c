"""Recurrent layers, attention, and the masks that they read."""

from typing import Any

import numpy as np

from keras_fixtures.writer import Case, Sketch

# Padding at the end, at the start and in the middle.
IDS = np.array([[3, 1, 0, 0], [0, 2, 4, 1], [1, 0, 2, 0]], dtype=np.int32)
OTHER_IDS = np.array([[1, 0, 2, 0], [0, 2, 0, 3], [4, 4, 1, 0]], dtype=np.int32)


def embedded(s: Sketch, ids: Any = IDS) -> Any:
    """A sequence with a mask."""
    return s.layers.Embedding(5, 3, mask_zero=True)(s.input(ids, open_axes=(0, 1)))


def recurrent(s: Sketch) -> None:
    layers = s.layers
    x = s.input(s.floats(2, 4, 3), open_axes=(0, 1))
    state = s.input(s.floats(2, 2))
    stack = [layers.LSTMCell(3), layers.GRUCell(2), layers.LSTMCell(2), layers.SimpleRNNCell(2)]
    s.apply(
        x,
        layers.SimpleRNN(2, "relu", use_bias=False, return_sequences=True),
        layers.LSTM(2, recurrent_activation="hard_sigmoid", go_backwards=True, dropout=0.25),
        layers.GRU(2, return_sequences=True, go_backwards=True),
        layers.GRU(2, reset_after=False, use_bias=False),
        layers.RNN(stack, return_state=True),
        layers.Bidirectional(layers.GRU(2, return_sequences=True), "sum"),
        layers.Bidirectional(layers.SimpleRNN(2), None),
        layers.Bidirectional(
            layers.LSTM(2), "mul", backward_layer=layers.GRU(2, go_backwards=True)
        ),
    )
    s.output(layers.LSTM(2, return_state=True)(x, initial_state=[state, state]))
    both_ways = layers.Bidirectional(layers.GRU(2, return_state=True), "ave")
    s.output(both_ways(x, initial_state=[state, layers.Dense(2)(state)]))
    s.output(layers.GRUCell(2)(state, [state])[0])
    fixed = s.input(s.floats(2, 3, 2))
    s.apply(fixed, layers.LSTM(2, unroll=True))
    if s.version == 2:
        s.apply(fixed, layers.LSTM(2, time_major=True, return_sequences=True))


def convolutional(s: Sketch) -> None:
    layers = s.layers
    s.apply(
        s.input(s.floats(2, 3, 5, 2), open_axes=(0, 1)),
        layers.ConvLSTM1D(2, 2, dilation_rate=2, return_state=True),
        layers.TimeDistributed(layers.Conv1D(2, 3)),
    )
    video = s.input(s.floats(1, 2, 3, 4, 2))
    s.apply(video, layers.ConvLSTM2D(2, 2, 2, "same", return_sequences=True, go_backwards=True))
    s.apply(s.input(s.floats(1, 2, 2, 2, 2, 1)), layers.ConvLSTM3D(1, 2, use_bias=False))
    if s.version == 3:
        first = {"data_format": "channels_first", "return_sequences": True, "return_state": True}
        s.apply(video, layers.ConvLSTM2D(2, 2, **first))


def stateful(s: Sketch) -> None:
    x = s.layers.LSTM(2, stateful=True, return_sequences=True)(s.input(s.floats(2, 3, 2), ()))
    s.output(s.layers.Bidirectional(s.layers.GRU(2, stateful=True))(x))


def masks(s: Sketch) -> None:
    layers = s.layers
    x = embedded(s)
    y = embedded(s, OTHER_IDS)
    padded = layers.Masking(-1.0)(s.input(np.where(IDS[..., None] > 0, s.floats(3, 4, 3), -1)))
    inner = s.keras.Sequential([layers.Dense(2), layers.Dropout(0.1), layers.LayerNormalization()])
    sequences = [
        padded,
        layers.LSTM(2, return_sequences=True)(x),
        layers.GRU(2, return_sequences=True, go_backwards=True, zero_output_for_mask=True)(x),
        layers.Bidirectional(layers.LSTM(2, return_sequences=True))(padded),
        layers.TimeDistributed(layers.Dense(2))(x),
        layers.Conv1D(2, 1)(x),
        inner(x),
        layers.Add()([x, y]),
        layers.Add()([x, layers.Conv1D(3, 1)(y)]),
        layers.Multiply()([x, y]),
        layers.Maximum()([x, y, padded]),
        layers.Concatenate()([x, y]),
        layers.Concatenate(1)([x, y]),
        layers.Attention()([x, y]),
        # Keras 3 strips the masks from this layer's inputs, so it gets inputs of its own.
        layers.MultiHeadAttention(2, 2)(embedded(s), embedded(s, OTHER_IDS)),
    ]
    # The average leaves out masked steps, and so shows which mask a layer has handed on.
    averages = [layers.GlobalAveragePooling1D()(sequence) for sequence in sequences]
    s.output(layers.Concatenate(name="averages")(averages))
    s.output(layers.Concatenate(name="steps")([layers.Flatten()(it) for it in sequences]))
    s.apply(x, layers.SimpleRNN(2, return_state=True), layers.Bidirectional(layers.GRU(2)))


def attention(s: Sketch) -> None:
    layers = s.layers
    query = s.input(s.floats(2, 3, 4), open_axes=(0, 1))
    value = s.input(s.floats(2, 5, 4), open_axes=(0, 1))
    key = layers.Dense(4)(value)
    allowed = s.input(s.floats(2, 3, 5) > -0.8, open_axes=(0, 1, 2))
    grid = s.input(s.floats(1, 2, 3, 4))
    heads = layers.MultiHeadAttention
    s.output(
        layers.Attention(use_scale=True)([query, value, key], return_attention_scores=True),
        layers.Attention(True, "concat")([query, query], use_causal_mask=True),
        layers.AdditiveAttention()([query, value]),
        heads(2, 3, 2, output_shape=(2, 3))(query, value, key, attention_mask=allowed),
        heads(2, 2, use_bias=False)(query, query, use_causal_mask=True),
        heads(1, 2, dropout=0.1)(query, value=value, return_attention_scores=True),
        heads(2, 2)(grid, grid),
        heads(2, 2, attention_axes=2)(grid, grid, return_attention_scores=True),
    )
    if s.version == 3:
        s.output(
            heads(2, 2, use_gate=True, sliding_window=2)(query, query),
            layers.GroupQueryAttention(2, 4, 2)(query, value, attention_mask=allowed),
        )


def lost_masks(s: Sketch) -> None:
    """Keras 3's `MultiHeadAttention` removes the masks from its inputs."""
    layers = s.layers
    x, y = embedded(s), embedded(s, OTHER_IDS)
    heads = [layers.MultiHeadAttention(1, 2)(a, b) for a, b in ((x, y), (y, x))]
    residual = layers.Add()([x, heads[0]])
    early = layers.Dense(2)(layers.Dense(2)(layers.Dense(2)(y)))
    s.output([layers.GlobalAveragePooling1D()(it) for it in (residual, heads[1], early, y)])

    # These layers give back their input itself, which then loses its mask too.
    z = embedded(s)
    same = layers.Identity()(layers.GaussianNoise(0.1)(layers.Dropout(0.1)(z)))
    s.output(layers.Multiply()([z, layers.MultiHeadAttention(1, 2)(same, same)]))


def passed_masks(s: Sketch) -> None:
    layers = s.layers
    x = embedded(s)
    for layer in (
        layers.Identity(),
        layers.Normalization(mean=1.0, variance=2.0),
        layers.Rescaling(2.0),
        layers.SpectralNormalization(layers.Dense(2)),
    ):
        s.output(layers.GlobalAveragePooling1D()(layer(x)))


def masked_statistics(s: Sketch) -> None:
    s.output(s.layers.BatchNormalization()(embedded(s), training=True))


def masked_decoder(s: Sketch) -> None:
    """Keras 3 gives no mask to a layer that gets initial states, unless the call names one."""
    layers = s.layers
    x, state = embedded(s), s.input(s.floats(3, 2))
    s.output(
        layers.GRU(2)(x, initial_state=state),
        layers.GRU(2)(x, initial_state=state, mask=s.input(OTHER_IDS > 0)),
        layers.Bidirectional(layers.SimpleRNN(2))(x, initial_state=[state, state]),
    )


def unrolled(s: Sketch) -> None:
    x = s.layers.Embedding(5, 3, mask_zero=True)(s.input(IDS))
    s.apply(x, s.layers.Bidirectional(s.layers.SimpleRNN(2, return_sequences=True, unroll=True)))


CASES = {
    "recurrent": Case(recurrent),
    "convolutional_recurrent": Case(convolutional),
    "stateful": Case(stateful, calls=3),
    "masks": Case(masks),
    "attention": Case(attention),
    "lost_masks": Case(lost_masks),
    "passed_masks": Case(passed_masks),
    "masked_decoder": Case(masked_decoder),
    "masked_statistics": Case(masked_statistics),
    "unrolled": Case(unrolled),
}
