#ifndef FOVEA_JETSON_COMMAND_LINE_H
#define FOVEA_JETSON_COMMAND_LINE_H

#include <cfloat>
#include <climits>
#include <limits>
#include <memory>
#include <sstream>
#include <string>
#include <vector>

#include "fovea/compat/args.h"
#include "logging.h"

#define ARG_POSITION(index) (index)

class commandLine
{
public:
    commandLine() = default;

    commandLine(int argc, const char *const *argv, const char *extraFlag = nullptr)
        : words(argv, argv + argc)
    {
        if (extraFlag)
            words.push_back(std::string("--") + extraFlag);
        parse();
    }

    void AddArg(const std::string &word)
    {
        words.push_back(word);
        parse();
    }

    void AddFlag(const char *name) { AddArg(std::string("--") + name); }

    /** Adds --name=value, unless `value` is null. */
    commandLine &Add(const char *name, const char *value)
    {
        if (value)
            AddArg(std::string("--") + name + "=" + value);
        return *this;
    }

    commandLine &Add(const char *name, float value)
    {
        std::ostringstream text;
        text.imbue(std::locale::classic());
        text.precision(std::numeric_limits<float>::max_digits10);
        text << value;
        return Add(name, text.str().c_str());
    }

    bool GetFlag(const char *name) const { return fvc_args_has(Args(), name); }

    const char *GetString(const char *name, const char *otherwise = nullptr) const
    {
        return fvc_args_text(Args(), name, otherwise);
    }

    float GetFloat(const char *name, float otherwise = 0) const
    {
        return static_cast<float>(number(name, -FLT_MAX, FLT_MAX, otherwise));
    }

    int GetInt(const char *name, int otherwise = 0) const
    {
        return static_cast<int>(number(name, INT_MIN, INT_MAX, otherwise));
    }

    uint32_t GetUnsignedInt(const char *name, uint32_t otherwise = 0) const
    {
        return static_cast<uint32_t>(number(name, 0, UINT32_MAX, otherwise));
    }

    const char *GetPosition(int index, const char *otherwise = nullptr) const
    {
        const char *found = fvc_args_position(Args(), index);
        return found ? found : otherwise;
    }

    const fvc_args *Args() const { return parses.empty() ? nullptr : parses.back().get(); }

private:
    void parse()
    {
        std::vector<const char *> argv;
        for (const std::string &word : words)
            argv.push_back(word.c_str());
        fvc_args *args = nullptr;
        if (fvc::succeeds(fvc_args_parse, static_cast<int>(argv.size()), argv.data(), &args))
            parses.emplace_back(args, fvc_args_destroy);
    }

    double number(const char *name, double low, double high, double value) const
    {
        fvc::succeeds(fvc_args_number, Args(), name, low, high, &value);
        return value;
    }

    std::vector<std::string> words;
    std::vector<std::shared_ptr<fvc_args>> parses; // older ones own text that callers may hold
};

#endif
