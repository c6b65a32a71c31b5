"""Small whole networks."""

import paddle
import paddle.nn.functional as F
from paddle import nn

from .cases import IDS, LENGTHS, PICTURE, Input, case, each


def encoder_layers():
    block = nn.TransformerEncoderLayer(16, 2, 32, activation="gelu")
    tables = [nn.Embedding(10, 16, padding_idx=0), nn.Embedding(12, 16)]
    return [*tables, nn.LayerNorm(16), nn.TransformerEncoder(block, 2), nn.Linear(16, 3)]


@case(IDS, layers=encoder_layers)
def text_encoder(parts, ids):
    """As in ERNIE and BERT."""
    words, places, norm, encoder, head = parts
    ones = paddle.ones_like(ids)
    mask = ((ids == 0).astype("float32") * -1e4).unsqueeze([1, 2])
    states = encoder(norm(words(ids) + places(ones.cumsum(-1) - ones)), mask)
    return states, head(states[:, 0]).tanh()


def tagger_layers():
    return [nn.Embedding(10, 8), nn.GRU(8, 12, 2, "bidirect"), nn.Linear(24, 6), nn.Linear(6, 6)]


@case(IDS, LENGTHS, layers=tagger_layers)
def tagger(parts, ids, lengths):
    """As in LAC."""
    words, gru, head, crf = parts
    emissions = head(gru(words(ids), sequence_length=lengths)[0])
    return emissions, paddle.text.viterbi_decode(emissions, crf.weight, lengths, False)


def block(inputs, outputs, stride):
    convolution = nn.Conv2D(inputs, outputs, 3, stride, 1, bias_attr=False)
    return nn.Sequential(convolution, nn.BatchNorm2D(outputs), nn.Hardswish())


def reader_layers():
    backbone = nn.Sequential(block(3, 8, 2), block(8, 16, (4, 1)), nn.MaxPool2D((4, 2)))
    return [backbone, nn.LSTM(16, 12, 2, "bidirect"), nn.Linear(24, 11)]


@case(Input(("b", 3, 32, "w")), layers=reader_layers)
def text_reader(parts, x):
    """As in CRNN."""
    backbone, lstm, head = parts
    return F.softmax(head(lstm(backbone(x).squeeze(2).transpose([0, 2, 1]))[0]), 2)


@case(PICTURE, layers=lambda: [block(3, 8, 2), block(8, 8, 2), nn.Conv2DTranspose(16, 1, 2, 2)])
def text_detector(parts, x):
    """As in DB."""
    fine = parts[0](x)
    coarse = F.interpolate(parts[1](fine), scale_factor=2, mode="nearest", align_mode=1)
    return F.sigmoid(parts[2](paddle.concat([fine + coarse, coarse], 1)))


each("mobilenet_v3", PICTURE, lambda: [paddle.vision.models.mobilenet_v3_small(num_classes=7)])
each(
    "shufflenet",
    Input(("b", 3, 32, 32)),
    lambda: [paddle.vision.models.shufflenet_v2_x0_25(num_classes=7)],
)
each("resnet18", PICTURE, lambda: [paddle.vision.models.resnet18(num_classes=7)])
