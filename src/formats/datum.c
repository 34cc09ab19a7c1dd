#include "formats/datum.h"

#include "base/shape.h"
#include "formats/numbers.h"
#include "formats/wire.h"

enum { CHANNELS = 1, HEIGHT, WIDTH, DATA, LABEL, FLOAT_DATA, ENCODED };

static int64_t floats_in(const cdo_wire_field *field)
{
    bool floats =
        field->number == FLOAT_DATA && (field->type == CDO_FIXED32 || field->type == CDO_DELIMITED);
    return floats ? field->size / (int64_t)sizeof(float) : 0;
}

static void take_number(cdo_datum *datum, const cdo_wire_field *field)
{
    int32_t value = (int32_t)field->varint;
    if (field->number == CHANNELS)
        datum->channels = value;
    else if (field->number == HEIGHT)
        datum->height = value;
    else if (field->number == WIDTH)
        datum->width = value;
    else if (field->number == ENCODED)
        datum->encoded = field->varint != 0;
    else if (field->number == LABEL)
        datum->label = value;
    datum->has_label |= field->number == LABEL;
}

cdo_status cdo_datum_parse(const void *record, int64_t bytes, cdo_datum *datum, cdo_error *err)
{
    if (bytes == 0)
        return cdo_refuse(err, "it is empty, where a Datum is needed; make the database again");
    *datum = (cdo_datum){.record = record, .record_bytes = bytes};
    cdo_wire wire = cdo_wire_over(record, bytes);
    for (cdo_wire_field field; cdo_wire_next(&wire, &field);) {
        if (cdo_wire_is(&field, CHANNELS, CDO_DELIMITED))
            return cdo_refuse(err, "it is not a Datum; it may be SSD's AnnotatedDatum or Caffe2's "
                                   "TensorProtos, which cortado does not train on");
        if (field.type == CDO_VARINT)
            take_number(datum, &field);
        if (cdo_wire_is(&field, DATA, CDO_DELIMITED)) {
            datum->data = field.data;
            datum->data_bytes = field.size;
        }
        datum->float_count += floats_in(&field);
    }
    if (wire.fault)
        return cdo_refuse(
            err, "it is %s at byte %td of %" PRId64 ", or no Datum; make the database again",
            wire.fault == CDO_WIRE_CUT ? "cut off" : "damaged", wire.at - datum->record, bytes);
    if (datum->encoded)
        return CDO_OK;
    cdo_shape shape = CDO_SHAPE(datum->channels, datum->height, datum->width);
    int64_t held = datum->data_bytes ? datum->data_bytes : datum->float_count;
    if (held == 0 || !cdo_shape_valid(&shape) || cdo_shape_count(&shape) != held)
        return cdo_refuse(err,
                          "its channels, height and width are %s, but it holds %" PRId64
                          " %s; make the database again",
                          cdo_shape_text(&shape).text, held,
                          datum->data_bytes ? "bytes" : "floats");
    return CDO_OK;
}

void cdo_datum_read_floats(const cdo_datum *datum, float *values)
{
    cdo_wire wire = cdo_wire_over(datum->record, datum->record_bytes);
    for (cdo_wire_field field; cdo_wire_next(&wire, &field); values += floats_in(&field))
        cdo_numbers_to_floats(CDO_F32, field.data, floats_in(&field), values);
}

int64_t cdo_datum_serialize(const cdo_datum *datum, uint8_t *out)
{
    cdo_sink sink = {.memory = out};
    if (datum->channels || datum->height || datum->width) {
        cdo_sink_int_field(&sink, CHANNELS, datum->channels);
        cdo_sink_int_field(&sink, HEIGHT, datum->height);
        cdo_sink_int_field(&sink, WIDTH, datum->width);
    }
    if (datum->data_bytes)
        cdo_sink_bytes_field(&sink, DATA, datum->data, datum->data_bytes);
    if (datum->has_label)
        cdo_sink_int_field(&sink, LABEL, datum->label);
    /* Caffe declares the floats unpacked, but every protobuf reader takes both forms. */
    if (datum->float_count)
        cdo_sink_bytes_field(&sink, FLOAT_DATA, datum->floats,
                             datum->float_count * (int64_t)sizeof(float));
    if (datum->encoded)
        cdo_sink_int_field(&sink, ENCODED, true);
    return sink.size;
}
