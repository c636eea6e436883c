"""Layers, one family a file."""

from potatolemon.layers.activation import Activation, LeakyReLU, PReLU, ReLU, Softmax
from potatolemon.layers.attention import MultiHeadAttention
from potatolemon.layers.augmentation import (
    RandomFlip,
    RandomRotation,
    RandomTranslation,
    RandomZoom,
)
from potatolemon.layers.base import Layer
from potatolemon.layers.cells import GRU, LSTM, SimpleRNN
from potatolemon.layers.context import Context, Gradients
from potatolemon.layers.convolution import Conv1D, Conv2D
from potatolemon.layers.dense import Dense
from potatolemon.layers.dropout import Dropout
from potatolemon.layers.embedding import Embedding, PositionEmbedding, ReversibleEmbedding
from potatolemon.layers.masking import Masking
from potatolemon.layers.merging import (
    Add,
    Average,
    Concatenate,
    Dot,
    Multiply,
    Subtract,
    add,
    average,
    concatenate,
    dot,
    multiply,
    subtract,
)
from potatolemon.layers.normalization import BatchNormalization, LayerNormalization
from potatolemon.layers.operations import Lambda, register
from potatolemon.layers.pooling import (
    AveragePooling1D,
    AveragePooling2D,
    GlobalAveragePooling1D,
    GlobalAveragePooling2D,
    GlobalMaxPooling1D,
    GlobalMaxPooling2D,
    MaxPooling1D,
    MaxPooling2D,
)
from potatolemon.layers.preprocessing import Normalization, Rescaling
from potatolemon.layers.reshaping import Flatten, Reshape
from potatolemon.layers.resizing import UpSampling2D, ZeroPadding2D
from potatolemon.layers.sequences import Bidirectional, RepeatVector, TimeDistributed
from potatolemon.layers.symbols import Input
from potatolemon.layers.transposed import Conv1DTranspose, Conv2DTranspose
from potatolemon.layers.vectorization import TableVectorization, TextVectorization

# Keras's other spellings.
InputLayer = Input
MaxPool1D = MaxPooling1D
MaxPool2D = MaxPooling2D
AvgPool1D = AveragePooling1D
AvgPool2D = AveragePooling2D
GlobalMaxPool1D = GlobalMaxPooling1D
GlobalMaxPool2D = GlobalMaxPooling2D
GlobalAvgPool1D = GlobalAveragePooling1D
GlobalAvgPool2D = GlobalAveragePooling2D

__all__ = [
    "GRU",
    "LSTM",
    "Activation",
    "Add",
    "Average",
    "AveragePooling1D",
    "AveragePooling2D",
    "AvgPool1D",
    "AvgPool2D",
    "BatchNormalization",
    "Bidirectional",
    "Concatenate",
    "Context",
    "Conv1D",
    "Conv1DTranspose",
    "Conv2D",
    "Conv2DTranspose",
    "Dense",
    "Dot",
    "Dropout",
    "Embedding",
    "Flatten",
    "GlobalAveragePooling1D",
    "GlobalAveragePooling2D",
    "GlobalAvgPool1D",
    "GlobalAvgPool2D",
    "GlobalMaxPool1D",
    "GlobalMaxPool2D",
    "GlobalMaxPooling1D",
    "GlobalMaxPooling2D",
    "Gradients",
    "Input",
    "InputLayer",
    "Lambda",
    "Layer",
    "LayerNormalization",
    "LeakyReLU",
    "Masking",
    "MaxPool1D",
    "MaxPool2D",
    "MaxPooling1D",
    "MaxPooling2D",
    "MultiHeadAttention",
    "Multiply",
    "Normalization",
    "PReLU",
    "PositionEmbedding",
    "RandomFlip",
    "RandomRotation",
    "RandomTranslation",
    "RandomZoom",
    "ReLU",
    "RepeatVector",
    "Rescaling",
    "Reshape",
    "ReversibleEmbedding",
    "SimpleRNN",
    "Softmax",
    "Subtract",
    "TableVectorization",
    "TextVectorization",
    "TimeDistributed",
    "UpSampling2D",
    "ZeroPadding2D",
    "add",
    "average",
    "concatenate",
    "dot",
    "multiply",
    "register",
    "subtract",
]
