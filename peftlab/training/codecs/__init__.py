"""How a task's rows become a model's batches, and its outputs become predictions."""

from peftlab.backbones.families import family_of, max_tokens
from peftlab.backbones.loading import load_config, load_tokenizer
from peftlab.errors import PeftlabError
from peftlab.tasks.task import TaskInfo
from peftlab.training.codecs.base import Codec
from peftlab.training.codecs.cloze import ClozeCodec
from peftlab.training.codecs.head import HeadCodec
from peftlab.training.codecs.text import MAX_NEW_TOKENS, CausalCodec, TextToTextCodec
from peftlab.training.recipe import Recipe


def choose_codec(info: TaskInfo, backbone: str, recipe: Recipe) -> Codec:
    config = load_config(backbone)
    family, limit = family_of(config), max_tokens(config)
    codec: type[Codec] = TextToTextCodec if config.is_encoder_decoder else HeadCodec
    if info.kind == "generation" and not family.generates:
        raise PeftlabError(f"{info.name} needs a model that writes text, and {family.name} cannot. Use T5 or GPT-2.")
    if info.kind == "generation" and not config.is_encoder_decoder:
        codec, limit = CausalCodec, limit and limit - MAX_NEW_TOKENS - 1
    max_length = min(recipe.max_length, limit or recipe.max_length)
    if recipe.template and not family.generates and info.kind == "classification":
        codec = ClozeCodec
    scopes = {
        "text_format": (codec is TextToTextCodec, "is how T5 reads a task"),
        "template label_words": (codec is ClozeCodec, "is for BERT or RoBERTa filling a template with a class"),
        "beams no_repeat": (info.kind == "generation", "is for a task whose answer is a text"),
        "length_penalty": (recipe.beams > 1, "is for a search with several beams"),
        "label_smoothing": (info.kind != "regression", "is for classes and texts"),
    }
    for names, (applies, scope) in scopes.items():
        for name in names.split():
            if not applies and getattr(recipe, name) != Recipe.model_fields[name].default:
                raise PeftlabError(f"{name} {scope}, and has no effect here. Leave it out.")
    return codec(info, load_tokenizer(backbone), recipe.replace(max_length=max_length))
