{-# LANGUAGE CApiFFI, InterruptibleFFI, MagicHash, UnliftedFFITypes #-}
-- Every kind of foreign declaration, with arguments of every width and more of them than there are registers.
module Main (main) where

import Foreign
import Foreign.C
import GHC.Exts
import System.Mem (performGC)

type Narrow = Int8 -> Word8 -> Int16 -> Word16 -> Int32 -> Word32 -> Int8 -> Word16 -> Bool -> Char -> IO Int64

type Crowd =
  Double -> Int -> Float -> Int -> Double -> Int -> Float -> Int -> Double -> Int -> Float -> Int ->
  Double -> Int -> Float -> Int8 -> Double -> Float -> Double -> IO Double

foreign import ccall unsafe "narrow" narrowUnsafe :: Narrow
foreign import ccall safe "narrow" narrowSafe :: Narrow
foreign import ccall unsafe "crowd" crowdUnsafe :: Crowd
foreign import ccall interruptible "crowd" crowdInterruptible :: Crowd
foreign import ccall "&crowd" crowdAddress :: FunPtr Crowd
foreign import ccall unsafe "dynamic" callCrowd :: FunPtr Crowd -> Crowd
foreign import ccall "dynamic" callNarrow :: FunPtr Narrow -> Narrow
foreign import ccall "wrapper" wrapNarrow :: Narrow -> IO (FunPtr Narrow)
foreign import ccall "wrapper" wrapOrder :: (Ptr CInt -> Ptr CInt -> IO CInt) -> IO (FunPtr (Ptr CInt -> Ptr CInt -> IO CInt))
foreign import ccall qsort :: Ptr CInt -> CSize -> CSize -> FunPtr (Ptr CInt -> Ptr CInt -> IO CInt) -> IO ()
foreign import ccall unsafe "low8" signed8 :: Int -> Int8
foreign import ccall unsafe "low16" unsigned16 :: Int -> Word16
foreign import ccall unsafe "low32" signed32 :: Int -> Int32
foreign import ccall unsafe "low8" unlifted8 :: Int# -> Int8#
foreign import ccall unsafe "widen" widen :: Int8# -> Word16# -> Int#
foreign import ccall unsafe halve :: Float -> Float
foreign import ccall unsafe "stack_is_aligned" stackIsAligned :: Int -> Int -> Int -> Int -> Int -> Int -> Int -> IO Bool
foreign import ccall "&counter" counter :: Ptr CInt
foreign import ccall "&free" release :: FinalizerPtr a
foreign import ccall "call_back" callBack :: CInt -> IO CDouble
foreign import ccall unsafe "math.h cos" cosine :: Double -> Double
foreign import ccall unsafe "snprintf" formatVariadic :: CString -> CSize -> CString -> Double -> CInt -> IO CInt
foreign import capi "math.h value M_PI" circle :: Double
foreign import capi "stdlib.h labs" magnitude :: CLong -> CLong
foreign export ccall scale :: CInt -> CDouble -> IO CDouble

scale :: CInt -> CDouble -> IO CDouble
scale n x = performGC >> pure (fromIntegral n * x)

main :: IO ()
main = do
  wrapped <- wrapNarrow (\a b c d e f g h i j -> performGC >> narrowSafe a b c d e f g h i j)
  mapM (\f -> f (-1) 255 (-300) 65535 (-70000) 4000000000 (-128) 40000 True 'λ') [narrowUnsafe, narrowSafe, callNarrow wrapped] >>= print
  freeHaskellFunPtr wrapped
  mapM (\f -> f 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 (-16) 17 18 19) [crowdUnsafe, crowdInterruptible, callCrowd crowdAddress] >>= print
  print (signed8 0x1280, unsigned16 (-2), signed32 0x180000000, halve 3, cosine 1, circle, magnitude (-5))
  print (I# (extendInt8# (unlifted8 0x1ff#)), I# (widen (narrowInt8# 0x1fe#) (narrowWord16# 0x1fffe##)))
  stackIsAligned 1 2 3 4 5 6 7 >>= print
  poke counter 40 >> callBack 3 >>= print >> peek counter >>= print
  order <- wrapOrder (\a b -> (-) <$> peek a <*> peek b)
  withArray [5, 3, 9, 1, 7] $ \numbers -> qsort numbers 5 4 order >> peekArray 5 numbers >>= print
  text <- mallocBytes 40 >>= newForeignPtr release
  withForeignPtr text $ \buffer -> withCString "%.2f %d" (\format -> formatVariadic buffer 40 format 2.5 7) >> peekCString buffer >>= putStrLn
